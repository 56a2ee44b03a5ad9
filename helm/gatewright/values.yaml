# docs/deploying.md shows these values in use. values.schema.json refuses any that it does not know.

image:
  # Build the image from the Dockerfile and push it to a registry that your nodes can reach.
  repository: gatewright
  # Empty means the chart's appVersion.
  tag: ""
  # As in sha256:...; it beats the tag.
  digest: ""
  pullPolicy: IfNotPresent
# As in [{name: pull}]. For Gatewright's own pods; istiod's are set on the Installation.
imagePullSecrets: []

# Gatewright's settings, with the keys of its config file, as in {profile: kubernetes, hub: registry.example.com/istio}.
settings: {}

# A Job makes these two after each install and upgrade. They outlive the release, since Gateways depend on them.
gatewayClass:
  # Create the default class, and so have istiod installed.
  create: false
installation:
  # Apply this cluster's Installation, with this spec.
  create: false
  spec: {}

# Run every service in one pod, which then holds the rights of all of them.
compact: false

# What every service gets. `services` changes it for one.
defaults:
  # More than one gives warm standbys.
  replicas: 1
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  # As in a container, for example OTEL_EXPORTER_OTLP_ENDPOINT. A service's own are added to these.
  env: []

# Keys: watcher-gateways, watcher-platform, watcher-olm, watcher-operands, watcher-routes, installer, status,
# endpoints, schema, console, fleet, and all (the compact pod).
services:
  # Helm runs inside this pod.
  installer:
    resources:
      requests: {cpu: 50m, memory: 192Mi}
      limits: {memory: 1Gi}
  endpoints:
    resources:
      limits: {memory: 1Gi}
  all:
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 2Gi}

# The services' Roles live in these two namespaces, so both must exist. Those made here outlive the release.
namespaces:
  # Make istiod's namespace (settings.operand_namespace) if it is missing.
  createOperand: true
  # Where kubeconfig and pull Secrets are kept. Every service can read the Secrets in it.
  secrets: gatewright-secrets
  createSecrets: true

rbac:
  # Lets the installer copy pull Secrets into Gateways' namespaces, for which it must read and write Secrets everywhere.
  pullSecretsEverywhere: false
  # The namespaces that Fleets may enrol clusters from. The fleet service can read every Secret in them.
  enrolNamespaces: []

fleet:
  # true, false, or auto: the fleet service runs unless Helm cannot see its password in your nats.existingSecret.
  enabled: auto

nats:
  # Use a NATS of your own, as in tls://nats.example.com:4222. None is installed then, and existingSecret is needed.
  externalUrl: ""
  # Bundled servers (1 or 3), and copies of each stream.
  replicas: 1
  # A Secret with one password for each user. Empty means that a Job makes them in the cluster, once.
  existingSecret: ""
  tls:
    enabled: true
    # A Secret with ca.crt, and for the bundled servers tls.crt and tls.key. Empty means that the bundled servers'
    # certificate is made by that Job, and that external servers are checked against the system's CAs.
    existingSecret: ""
    # A Secret with tls.crt and tls.key, for external servers that ask for a client certificate.
    clientSecret: ""
  image:
    repository: docker.io/library/nats
    tag: 2.14-alpine
    digest: ""
    pullPolicy: IfNotPresent
  # A volume for the history. Everything else is rebuilt from the cluster.
  persistence:
    # true, false, or auto: a volume unless Helm sees that the cluster has no StorageClass to make it from.
    enabled: auto
    size: 2Gi
    storageClassName: ""
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

networkPolicy:
  enabled: true
  # Who may reach the services' HTTP port (metrics and the console), as in a NetworkPolicy's `from`.
  httpFrom:
    - namespaceSelector:
        matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: In
            values: [monitoring, openshift-monitoring, openshift-user-workload-monitoring]
  # With rules here, the services can reach only these, DNS and the bundled NATS. Cover every API server, a trace
  # collector and an external NATS. Empty leaves their egress open, since the chart cannot know those addresses.
  egress: []

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
