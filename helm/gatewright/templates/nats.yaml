{{- if not .Values.nats.externalUrl }}
{{- $id := list . "nats" }}
{{- $name := print (include "gatewright.name" .) "-nats" }}
{{- $nats := .Values.nats }}
{{- $clustered := gt (int $nats.replicas) 1 }}
{{- $volume := include "gatewright.nats.volume" . }}
{{- $users := splitList " " (include "gatewright.services" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gatewright.metadata" $id | nindent 2 }}
data:
  nats.conf: |
    {{- include "gatewright.nats.config" . | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gatewright.metadata" $id | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gatewright.metadata" $id | nindent 2 }}
spec:
  selector:
    {{- include "gatewright.selector" $id | nindent 4 }}
  ports:
    - {name: nats, port: 4222, targetPort: nats, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.labels" $id | nindent 4 }}
spec:
  clusterIP: None
  # The servers must find each other in order to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "gatewright.selector" $id | nindent 4 }}
  ports:
    - {name: route, port: 6222, targetPort: route, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "gatewright.metadata" $id | nindent 2 }}
  annotations:
    gatewright.dev/store: {{ include "gatewright.nats.store" . }}
spec:
  serviceName: {{ $name }}-peers
  replicas: {{ $nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "gatewright.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gatewright.selector" $id | nindent 8 }}
      annotations:
        gatewright.dev/config-checksum: {{ include "gatewright.nats.config" . | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      {{- include "gatewright.pod" (list . "nats" $nats) | nindent 6 }}
      containers:
        - name: nats
          {{- include "gatewright.image" (list $nats.image "") | nindent 10 }}
          args: [--config, /etc/nats/config/nats.conf]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- range ternary (append $users "route") $users $clustered }}
            {{- $variable := include "gatewright.nats.variable" . }}
            - name: RAW_{{ $variable }}
              valueFrom:
                secretKeyRef: {name: {{ include "gatewright.nats.passwordSecret" $ | quote }}, key: {{ . }}}
            # NATS parses a variable's value as configuration, so it must be quoted.
            - {name: {{ $variable }}, value: "'$(RAW_{{ $variable }})'"}
            {{- end }}
            {{- if $clustered }}
            {{- range $index, $host := splitList " " (include "gatewright.nats.hosts" .) }}
            - {name: ROUTE_{{ $index }}, value: "'nats://route:$(RAW_PASSWORD_ROUTE)@{{ $host }}:6222'"}
            {{- end }}
            {{- end }}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # Waits until the streams have caught up, so that a rolling update never costs the quorum.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /varz, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $nats.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "gatewright.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats/config, readOnly: true}
            {{- if $clustered }}
            {{- /* A cluster must not start on a single server's data, nor the other way round. */}}
            - {name: data, mountPath: /data{{ if $volume }}, subPath: cluster{{ end }}}
            {{- else if $volume }}
            {{- /* The streams stay in the folder of NATS's default account, where an earlier release put them. */}}
            - {name: data, mountPath: /data/jetstream, subPath: single}
            - {name: data, mountPath: /data/jetstream/STREAMS, subPath: jetstream/$G}
            {{- else }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $nats.tls.enabled }}
            - {name: tls, mountPath: /etc/nats/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if $nats.tls.enabled }}
        - name: tls
          secret: {secretName: {{ include "gatewright.nats.tlsSecret" . | quote }}}
        {{- end }}
        {{- if not $volume }}
        - name: data
          emptyDir: {}
        {{- end }}
  {{- if $volume }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $nats.persistence.size }}}}
        {{- with $nats.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
{{- if $clustered }}
---
{{ include "gatewright.budget" $id }}
{{- end }}
{{- end }}
