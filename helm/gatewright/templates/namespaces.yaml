{{- $names := include "gatewright.names" . | fromYaml }}
{{- range $name, $create := dict $names.operand_namespace .Values.namespaces.createOperand $names.secrets_namespace .Values.namespaces.createSecrets }}
{{- if $create }}
{{- $live := lookup "v1" "Namespace" "" $name }}
{{- $owner := dig "metadata" "annotations" dict $live }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (not $live) $ours }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $name }}
  annotations:
    # Uninstalling Gatewright must not take istiod, the gateways or the admin's Secrets with it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
{{- end }}
{{- end }}
