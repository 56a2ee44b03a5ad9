{{- define "gatewright.nats.passwordSecret" -}}
{{- .Values.nats.existingSecret | default (print (include "gatewright.name" .) "-nats-passwords") }}
{{- end }}

{{/* The Secret that holds ca.crt. Empty without TLS, and when the system's CAs are used. */}}
{{- define "gatewright.nats.tlsSecret" -}}
{{- if .Values.nats.tls.enabled }}
{{- .Values.nats.tls.existingSecret | default (ternary (print (include "gatewright.name" .) "-nats-tls") "" (empty .Values.nats.externalUrl)) }}
{{- end }}
{{- end }}

{{/*
Not empty when the bundled servers get volumes. For `auto`, Helm must see that none could be had: `helm template` sees
no cluster, and asks for them.
*/}}
{{- define "gatewright.nats.volume" -}}
{{- $persistence := .Values.nats.persistence }}
{{- if ne (toString $persistence.enabled) "auto" }}
{{- if $persistence.enabled }}true{{ end }}
{{- else if or $persistence.storageClassName (not (lookup "v1" "Namespace" "" "kube-system")) }}true
{{- else if (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-nats-0" (include "gatewright.name" .)) | dig "spec" "volumeName" "") }}true
{{- else }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $notes := .metadata.annotations | default dict }}
{{- if has "true" (list (get $notes "storageclass.kubernetes.io/is-default-class") (get $notes "storageclass.beta.kubernetes.io/is-default-class")) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Names the servers' store. When it changes, the Jobs carry the history over. Without a volume the store ends with the pod,
so the name follows all that the pod is made from.
*/}}
{{- define "gatewright.nats.store" -}}
{{- if include "gatewright.nats.volume" . -}}
volume-{{ .Values.nats.replicas }}
{{- else -}}
pod-{{ list .Chart.Version .Values.nats (include "gatewright.nats.config" .) (include "gatewright.pod" (list . "nats" .Values.nats)) | toJson | sha256sum | trunc 16 }}
{{- end }}
{{- end }}

{{/* The bundled servers' host names, separated by spaces. */}}
{{- define "gatewright.nats.hosts" -}}
{{- $name := print (include "gatewright.name" .) "-nats" }}
{{- range $index := until (int .Values.nats.replicas) }}
{{- if $index }} {{ end }}{{ $name }}-{{ $index }}.{{ $name }}-peers.{{ $.Release.Namespace }}.svc
{{- end }}
{{- end }}

{{- define "gatewright.nats.url" -}}
{{- .Values.nats.externalUrl | default (printf "%s://%s-nats.%s.svc:4222" (ternary "tls" "nats" .Values.nats.tls.enabled) (include "gatewright.name" .) .Release.Namespace) }}
{{- end }}

{{/* The variable in the NATS pod that holds a user's password. */}}
{{- define "gatewright.nats.variable" -}}
PASSWORD_{{ . | upper | replace "-" "_" }}
{{- end }}

{{- define "gatewright.nats.config" -}}
{{- $permissions := .Files.Get "files/bus-permissions.yaml" | fromYaml }}
{{- $users := splitList " " (include "gatewright.services" .) }}
{{- $tls := `cert_file: "/etc/nats/tls/tls.crt", key_file: "/etc/nats/tls/tls.key", timeout: 10` -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
jetstream {
  store_dir: "/data"
}
{{- if .Values.nats.tls.enabled }}
tls { {{ $tls }} }
{{- end }}
authorization { timeout: 10 }
# NATS checks no reply subject, so no user shares an account with the streams.
accounts {
  STREAMS {
    jetstream: enabled
    exports: [
      # As one export, so that NATS takes an answer that heads back into this account for a loop, and drops it.
      {service: ">"}
      {{- range $users }}
      {stream: "_INBOX_{{ . }}.>"}
      {{- end }}
    ]
  }
  SERVICES {
    imports: [
      {{- range list "$JS.API" "$JS.FC" "$KV" "gatewright.state" "gatewright.report" "gatewright.history" }}
      {service: {account: STREAMS, subject: "{{ . }}.>"}}
      {{- end }}
      {{- range $users }}
      {stream: {account: STREAMS, subject: "_INBOX_{{ . }}.>"}}
      {{- end }}
    ]
    users: [
      {{- range $users }}
      {
        user: {{ quote . }}
        password: ${{ include "gatewright.nats.variable" . }}
        permissions: {{ get $permissions . | toRawJson }}
      }
      {{- end }}
    ]
  }
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: "gatewright"
  port: 6222
  # Clients come back through the Service; the pods' addresses are not in the certificate.
  no_advertise: true
  authorization { user: "route", password: ${{ include "gatewright.nats.variable" "route" }}, timeout: 10 }
  routes: [
    {{- range $index := until (int .Values.nats.replicas) }}
    $ROUTE_{{ $index }}
    {{- end }}
  ]
  {{- if .Values.nats.tls.enabled }}
  tls { {{ $tls }}, ca_file: "/etc/nats/tls/ca.crt" }
  {{- end }}
}
{{- end }}
{{- end }}
