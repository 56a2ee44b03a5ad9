{{- $v := include "sample.values" . | fromJson }}
{{- $suffix := include "sample.suffix" . }}
{{- $name := print "istiod" $suffix }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    app: istiod
    {{- include "sample.labels" . | nindent 4 }}
  {{- include "sample.optional" (dict "annotations" $v.serviceAccountAnnotations) | indent 2 }}
{{- with $v.global.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    app: istiod
    {{- include "sample.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    app: istiod
    {{- include "sample.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- range $role, $resource := dict "istiod-clusterrole" "namespaces" "istiod-gateway-controller" "services" "istio-reader-clusterrole" "endpoints" }}
{{- $roleName := printf "%s%s-%s" $role $suffix $.Release.Namespace }}
{{- $reader := hasPrefix "istio-reader" $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $roleName }}
  labels:
    app: {{ ternary "istio-reader" "istiod" $reader }}
    {{- include "sample.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [{{ $resource }}], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $roleName }}
  labels:
    app: {{ ternary "istio-reader" "istiod" $reader }}
    {{- include "sample.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $roleName }}}
subjects:
  - kind: ServiceAccount
    name: {{ ternary "istio-reader-service-account" $name $reader }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
