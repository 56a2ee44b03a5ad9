{{- /* Made at install. An upgrade reads them back from the cluster, and adds only what is missing. */}}
{{- if not .Values.nats.externalUrl }}
{{- if not .Values.nats.existingSecret }}
{{- $name := include "gatewright.nats.passwordSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.labels" (list . "nats") | nindent 4 }}
data:
  {{- range append (keys (.Files.Get "files/bus-permissions.yaml" | fromYaml) | sortAlpha) "route" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- if and .Values.nats.tls.enabled (not .Values.nats.tls.existingSecret) }}
{{- $name := include "gatewright.nats.tlsSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $service := print (include "gatewright.name" .) "-nats" }}
{{- $hosts := list (printf "%s.%s.svc" $service .Release.Namespace) (printf "*.%s-peers.%s.svc" $service .Release.Namespace) }}
{{- /* The CA's key is dropped, so nothing else can ever be signed with it. */}}
{{- $ca := genCAWithKey (print $service "-ca") 3650 (genPrivateKey "ecdsa") }}
{{- $cert := genSignedCertWithKey $service nil $hosts 3650 $ca (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.labels" (list . "nats") | nindent 4 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
