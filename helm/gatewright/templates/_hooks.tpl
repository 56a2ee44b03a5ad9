{{/* What the Jobs need to know, as `cli/hooks/release.py` reads it. */}}
{{- define "gatewright.hook.release" -}}
{{- $name := include "gatewright.name" . }}
{{- $release := dict "name" .Release.Name "prefix" $name "namespace" .Release.Namespace }}
{{- $_ := set $release "gatewayClass" .Values.gatewayClass.create }}
{{- with $nats := .Values.nats }}
{{- if not .externalUrl }}
{{- $_ := set $release "bus" (dict
  "address" (printf "%s-nats.%s.svc:4222" $name $.Release.Namespace)
  "servers" (int .replicas)
  "store" (include "gatewright.nats.store" $)
  "volume" (not (empty (include "gatewright.nats.volume" $)))
  "storageClass" .persistence.storageClassName
  "users" (append (keys ($.Files.Get "files/bus-permissions.yaml" | fromYaml) | sortAlpha) "route")
  "passwordSecret" (ternary (include "gatewright.nats.passwordSecret" $) "" (empty .existingSecret))
  "tlsSecret" (ternary (include "gatewright.nats.tlsSecret" $) "" (empty .tls.existingSecret))
) }}
{{- end }}
{{- end }}
{{- toJson $release }}
{{- end }}

{{/* Takes (list $ name events weight). Argo CD reads these annotations too. */}}
{{- define "gatewright.hook.metadata" -}}
{{- $ := first . -}}
name: {{ include "gatewright.name" $ }}-{{ index . 1 }}
labels:
  {{- include "gatewright.labels" (list $ "hook") | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 2 }}
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{/*
A Job that runs `gatewright hook NAME`, with an account, rights and a network policy that exist only while it does.
Takes (dict "root" $ "name" name "events" events "role" rules "clusterRole" rules).
*/}}
{{- define "gatewright.hook" -}}
{{- $ := .root }}
{{- $name := print (include "gatewright.name" $) "-" .name }}
{{- $before := include "gatewright.hook.metadata" (list $ .name .events -1) }}
{{- /* It is placed as the installer is, and takes the same way to hosted clusters. */}}
{{- $own := get $.Values.services (ternary "all" "installer" $.Values.compact) | default dict }}
{{- $values := mergeOverwrite (deepCopy $.Values.defaults) (omit $own "env") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $before | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
{{- range $kind, $rules := dict "Role" .role "ClusterRole" .clusterRole }}
{{- if $rules }}
{{- $metadata := ternary (printf "%s\nnamespace: %q" $before $.Release.Namespace) $before (eq $kind "Role") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- $rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- $before | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels:
      {{- include "gatewright.selector" (list $ "hook") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "gatewright.egress" $ | nindent 4 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "gatewright.hook.metadata" (list $ .name .events 0) | nindent 2 }}
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
  namespace: {{ $.Release.Namespace | quote }}
spec:
  backoffLimit: 2
  # A refusal comes with its reason, and another try would only delay it.
  podFailurePolicy:
    rules:
      - {action: FailJob, onExitCodes: {operator: In, values: [3]}}
  # Within Helm's five minutes, and an end for tools that would wait for ever.
  activeDeadlineSeconds: 280
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- /* A mesh's sidecar would keep the Job from ending. */}}
        {{- $labels := dict "gatewright.dev/bus-client" (toString (has .name (list "prepare" "restore"))) "sidecar.istio.io/inject" "false" }}
        {{- merge (include "gatewright.labels" (list $ "hook") | fromYaml) $labels $values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The ConfigMap is not there yet, or no longer. */}}
        {{- merge (dict "gatewright.dev/config" (include "gatewright.config" $)) $values.podAnnotations | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "gatewright.pod" (list $ "hook" (omit $values "affinity" | merge (dict "affinity" (pick ($values.affinity | default dict) "nodeAffinity")))) | nindent 6 }}
      containers:
        - name: hook
          {{- include "gatewright.image" (list $.Values.image $.Chart.AppVersion) | nindent 10 }}
          args:
            - hook
            - {{ .name }}
            {{- $release := include "gatewright.hook.release" $ | fromJson }}
            {{- if and (eq .name "serve") $.Values.installation.create }}
            {{- $_ := set $release "installation" $.Values.installation.spec }}
            {{- end }}
            {{- /* Kubernetes would expand $(NAME) in an argument. */}}
            - {{ toJson $release | replace "$" "$$" | quote }}
            - --config=/etc/gatewright/config/config.yaml
          {{- with include "gatewright.env" (concat $values.env ($own.env | default list)) }}
          env:
            {{- . | trim | nindent 12 }}
          {{- end }}
          resources: {{ toJson $values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "gatewright.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gatewright/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          downwardAPI:
            items:
              - {path: config.yaml, fieldRef: {fieldPath: "metadata.annotations['gatewright.dev/config']"}}
        - name: tmp
          emptyDir: {}
{{- end }}

{{- define "gatewright.hook.prepareRole" -}}
- {apiGroups: [""], resources: [secrets], verbs: [get, create, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
- {apiGroups: [apps], resources: [statefulsets], resourceNames: [{{ . }}-nats], verbs: [get, delete]}
{{- end }}

{{- define "gatewright.hook.prepareClusterRole" -}}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
{{- end }}

{{- define "gatewright.hook.restoreRole" -}}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, delete]}
- {apiGroups: [apps], resources: [statefulsets], resourceNames: [{{ . }}-nats], verbs: [get]}
{{- end }}

{{- define "gatewright.hook.serveClusterRole" -}}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [get, create]}
- {apiGroups: [gatewright.dev], resources: [installations], verbs: [create, patch]}
{{- end }}

{{- define "gatewright.hook.removeRole" -}}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods], resourceNames: [{{ . }}-test], verbs: [get, delete]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ . }}-nats-passwords, {{ . }}-nats-tls], verbs: [get, delete]}
{{- end }}

{{- define "gatewright.hook.removeClusterRole" -}}
- {apiGroups: [""], resources: [configmaps, pods, serviceaccounts], verbs: [list, delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, patch]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, delete]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [list]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, patch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [patch]}
- {apiGroups: [gatewright.dev], resources: [installations], verbs: [list, patch]}
- {apiGroups: [gatewright.dev], resources: [installations/status], verbs: [patch]}
- {apiGroups: [gatewright.dev], resources: [fleets], verbs: [list]}
- {apiGroups: [gatewright.dev], resources: [fleets/status], verbs: [patch]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list, delete]
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], resourceNames: [{{ . }}-kubeconfigs], verbs: [get, delete]}
{{- end }}
