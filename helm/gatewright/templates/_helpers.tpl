{{/* Starts every name. Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "gatewright.name" -}}
{{- ternary .Release.Name (print .Release.Name "-gatewright") (contains "gatewright" .Release.Name) | replace "." "-" | trunc 40 | trimAll "-" }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "gatewright.selector" -}}
app.kubernetes.io/name: gatewright
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "gatewright.labels" -}}
{{- $ := first . -}}
{{ include "gatewright.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ print $.Chart.Name "-" $.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The metadata of a component's object. Takes (list $ component). */}}
{{- define "gatewright.metadata" -}}
name: {{ include "gatewright.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "gatewright.labels" . | nindent 2 }}
{{- end }}

{{/* The services that get a Deployment, separated by spaces. Each name is also a NATS user. */}}
{{- define "gatewright.services" -}}
{{- $idle := ternary "" "fleet" (not (empty (include "gatewright.hasFleet" .))) }}
{{- if .Values.compact }}all{{ else }}{{ without (keys (.Files.Get "files/rights.yaml" | fromYaml)) "all" $idle | sortAlpha | join " " }}{{ end }}
{{- end }}

{{/* Not empty when the fleet service runs. Without its password, neither its pod nor NATS's could start. */}}
{{- define "gatewright.hasFleet" -}}
{{- if .Values.compact }}true
{{- else if ne (toString .Values.fleet.enabled) "auto" }}{{ if .Values.fleet.enabled }}true{{ end }}
{{- else if not .Values.nats.existingSecret }}true
{{- else if lookup "v1" "Secret" .Release.Namespace .Values.nats.existingSecret | dig "data" "fleet" "" }}true
{{- end }}
{{- end }}

{{/* Those settings over their profile's names, as YAML. Takes (list $ settings). */}}
{{- define "gatewright.namesOf" -}}
{{- $profiles := ((first .).Files.Get "files/names.yaml" | fromYaml).profiles }}
{{- $names := merge (deepCopy (last .)) (get $profiles ((last .).profile | default "openshift")) }}
{{- set $names "suffix" (print "-" $names.revision) | toYaml }}
{{- end }}

{{/* The settings that rights depend on, with their defaults filled in, as YAML. */}}
{{- define "gatewright.names" -}}
{{- include "gatewright.namesOf" (list . (merge (dict "secrets_namespace" .Values.namespaces.secrets) .Values.settings)) }}
{{- end }}

{{- define "gatewright.config" -}}
{{- $own := dict "namespace" .Release.Namespace "secrets_namespace" .Values.namespaces.secrets "nats_replicas" .Values.nats.replicas }}
{{- merge $own .Values.settings | toYaml }}
{{- end }}

{{/* Takes (list image defaultTag). */}}
{{- define "gatewright.image" -}}
{{- $image := first . -}}
image: {{ print $image.repository (ternary (print "@" $image.digest) (print ":" ($image.tag | default (last .))) (ne $image.digest "")) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "gatewright.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What all pods share. Takes (list $ component values), where the values hold its placement. */}}
{{- define "gatewright.pod" -}}
{{- $ := first . }}
{{- $component := index . 1 -}}
# A Service's variables, such as GATEWRIGHT_NATS_PORT, would be taken for settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- if not (or ($.Capabilities.APIVersions.Has "security.openshift.io/v1") (eq (toString $.Values.settings.platform) "openshift")) }}
  # OpenShift chooses these itself, and refuses others.
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "gatewright.selector" (list $ $component) | nindent 8 }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* A budget that lets one pod go at a time, healthy or not, so a drain always proceeds. Takes (list $ component). */}}
{{- define "gatewright.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gatewright.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gatewright.selector" . | nindent 6 }}
{{- end }}

{{/* A container's variables, of which the last of each name counts. Takes their list. */}}
{{- define "gatewright.env" -}}
{{- $env := . }}
{{- range $index, $variable := $env }}
{{- $repeated := false }}
{{- range slice $env (add1 $index) }}{{ if eq .name $variable.name }}{{ $repeated = true }}{{ end }}{{ end }}
{{- if not $repeated }}
- {{ toJson $variable }}
{{- end }}
{{- end }}
{{- end }}

{{/* OpenShift's DNS pods listen on 5353. */}}
{{- define "gatewright.dnsPorts" -}}
[{port: 53, protocol: UDP}, {port: 53, protocol: TCP}, {port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
{{- end }}

{{/* Where the services and the Jobs may connect. */}}
{{- define "gatewright.egress" -}}
{{- if .Values.networkPolicy.egress -}}
- ports: {{ include "gatewright.dnsPorts" . }}
- ports: [{port: 4222}]
  to: [{podSelector: {matchLabels: {{ include "gatewright.selector" (list . "nats") | fromYaml | toJson }}}}]
{{ toYaml .Values.networkPolicy.egress }}
{{- else -}}
- {}
{{- end }}
{{- end }}
