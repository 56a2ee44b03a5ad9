apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gatewright.name" . }}-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.labels" (list . "") | nindent 4 }}
data:
  config.yaml: |
    {{- include "gatewright.config" . | nindent 4 }}
