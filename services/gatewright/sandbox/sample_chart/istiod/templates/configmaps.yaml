{{- $v := include "sample.values" . | fromJson }}
{{- $suffix := include "sample.suffix" . }}
{{- $address := printf "istiod%s.%s.svc:15012" $suffix $v.global.istioNamespace }}
{{- $mesh := dict "rootNamespace" $v.global.istioNamespace "trustDomain" "cluster.local" "defaultConfig" (dict "discoveryAddress" $address) }}
{{- $given := omit .Values "_internal_defaults_do_not_set" }}
{{- $injected := pick $v "global" "gateways" "revision" "sidecarInjectorWebhook" }}
{{- $maps := dict
  "istio" (dict "mesh" (mustMergeOverwrite $mesh $v.meshConfig | toYaml) "meshNetworks" "networks: {}")
  "values" (dict "original-values" (toPrettyJson $given) "merged-values" (toPrettyJson $v))
  "istio-sidecar-injector" (dict "values" (toPrettyJson $injected) "config" "templates: {}")
}}
# A document that is only a comment, as Istio's chart renders some.
{{- range $name, $data := $maps }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}{{ $suffix }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "sample.revisionLabels" $ | nindent 4 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- range $class, $overlays := $v.gatewayClasses }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-{{ $v.revision | default "default" }}-gatewayclass-{{ $class }}
  namespace: {{ $.Release.Namespace }}
  labels:
    gateway.istio.io/defaults-for-class: {{ quote $class }}
    {{- include "sample.revisionLabels" $ | nindent 4 }}
data:
  {{- range $kind, $overlay := $overlays }}
  {{ $kind }}: |
    {{- toYaml $overlay | nindent 4 }}
  {{- end }}
{{- end }}
