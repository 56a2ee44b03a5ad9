{{- /* files/rights.yaml gives each service's rules by scope: the cluster, or the setting that names a namespace. */}}
{{- $names := include "gatewright.names" . | fromYaml }}
{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- range $service := splitList " " (include "gatewright.services" .) }}
{{- $name := print (include "gatewright.name" $) "-" $service }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gatewright.metadata" (list $ $service) | nindent 2 }}
{{- range $scope, $rules := get $rights $service }}
{{- $kind := ternary "ClusterRole" "Role" (eq $scope "cluster") }}
{{- $metadata := dict "name" $name "labels" (include "gatewright.labels" (list $ $service) | fromYaml) }}
{{- if eq $kind "Role" }}
{{- $_ := set $metadata "namespace" (get $names $scope) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range $rule := $rules }}
  {{- if or (not $rule.option) (get $.Values.rbac $rule.option) }}
  {{- $json := omit $rule "option" | toJson }}
  {{- range $setting := regexFindAll "\\{[a-z_]+\\}" $json -1 }}
  {{- $json = replace $setting (get $names (trimAll "{}" $setting)) $json }}
  {{- end }}
  {{- list (fromJson $json) | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
---
# Bound to nobody. Whoever you bind it to can sign in to the console with their token.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gatewright.name" . }}-console-viewer
  labels:
    {{- include "gatewright.labels" (list . "") | nindent 4 }}
rules:
  - {apiGroups: [gatewright.dev], resources: [installations/console], verbs: [get]}
{{- if include "gatewright.hasFleet" . }}
{{- $service := ternary "all" "fleet" .Values.compact }}
{{- $name := print (include "gatewright.name" .) "-enrol" }}
{{- range $namespace := .Values.rbac.enrolNamespaces }}
{{- range $kind := list "Role" "RoleBinding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "gatewright.labels" (list $ $service) | nindent 4 }}
{{- if eq $kind "Role" }}
rules:
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gatewright.name" $ }}-{{ $service }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
