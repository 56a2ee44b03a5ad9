{{/* The values in force, as JSON: the defaults, then what was given, then whatever is under `pilot`. */}}
{{- define "sample.values" -}}
{{- $given := omit .Values "_internal_defaults_do_not_set" | deepCopy -}}
{{- $values := mustMergeOverwrite (deepCopy .Values._internal_defaults_do_not_set) $given -}}
{{- $platform := $values.global.platform | default "" -}}
{{- if not (has $platform (list "" "openshift" "gke" "k3d" "k3s" "microk8s" "minikube")) -}}
{{- fail (printf "unknown platform %s" $platform) -}}
{{- end -}}
{{- mustMergeOverwrite $values (deepCopy ($values.pilot | default dict)) | toJson -}}
{{- end -}}

{{- define "sample.suffix" -}}
{{- with .Values.revision }}-{{ . }}{{ end -}}
{{- end -}}

{{- define "sample.revision" -}}
{{- .Values.revision | default "default" | quote -}}
{{- end -}}

{{/* Every object has these. */}}
{{- define "sample.labels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/name: istiod
app.kubernetes.io/part-of: istio
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
release: {{ .Release.Name | quote }}
{{- end -}}

{{/* As in Istio's chart, the service account, the roles and their bindings lack these two. */}}
{{- define "sample.revisionLabels" -}}
{{ include "sample.labels" . }}
istio.io/rev: {{ include "sample.revision" . }}
operator.istio.io/component: Pilot
{{- end -}}

{{- define "sample.selector" -}}
app: istiod
istio.io/rev: {{ include "sample.revision" . }}
{{- end -}}

{{/* Those of the given fields that are not empty. */}}
{{- define "sample.optional" -}}
{{- range $name, $value := . }}{{ if $value }}
{{ $name }}: {{ toJson $value }}
{{- end }}{{ end -}}
{{- end -}}
