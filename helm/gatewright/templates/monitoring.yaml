{{- $labels := include "gatewright.labels" (list . "") | fromYaml }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gatewright.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict $labels .labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "gatewright.selector" (list $ "") | nindent 6 }}
  # The alerts and the dashboard expect job="gatewright" and a component label.
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: http
      interval: {{ .interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component]
          targetLabel: component
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gatewright.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict $labels .labels | toJson }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gatewright.name" $ }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict $labels .labels | toJson }}
data:
  gatewright.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
