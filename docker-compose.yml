# A development stack: NATS, a Kubernetes control plane with no nodes, and every service under its real rights.
#
#   docker compose up --build --wait
#   kubectl --kubeconfig deploy/compose/out/kubeconfig apply -f deploy/sample-class.yaml
#
# `--env-file deploy/compose/observability.env` adds Jaeger and Prometheus. See docs/deploying.md.
name: gatewright

x-checks: &checks
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 120s

x-own-image: &own-image
  image: ${GATEWRIGHT_IMAGE:-gatewright:dev}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]

x-environment: &environment
  GATEWRIGHT_NATS_URL: nats://nats:4222
  GATEWRIGHT_LOG_LEVEL: ${GATEWRIGHT_LOG_LEVEL:-info}
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-service: &service
  <<: *own-image
  cap_drop: [ALL]
  restart: on-failure
  volumes: ["credentials:/credentials:ro"]
  depends_on:
    nats: {condition: service_healthy}
    cluster: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test: [CMD, python, -S, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/readyz')"]

x-server: &server
  volumes: ["credentials:/credentials:ro"]
  depends_on:
    credentials: {condition: service_completed_successfully}

services:
  # Runs once: makes the keys, tokens and passwords, and your kubeconfig.
  credentials:
    <<: *own-image
    build: .
    user: "0"
    entrypoint: [python, /compose/credentials.py]
    environment:
      API_PORT: ${API_PORT:-16443}
    volumes:
      - credentials:/credentials
      - ./deploy/compose:/compose:ro,z
      - ${KUBECONFIG_DIR:-./deploy/compose/out}:/out:z

  nats:
    <<: *server
    image: ${NATS_IMAGE:-docker.io/library/nats:2.14-alpine}
    command: [--config, /credentials/nats.conf]
    volumes: ["credentials:/credentials:ro", "nats:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -Y, "off", -qO-, "http://127.0.0.1:8222/healthz"]

  etcd:
    image: ${ETCD_IMAGE:-registry.k8s.io/etcd:3.6.4-0}
    entrypoint: [etcd, --data-dir=/data, "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://etcd:2379"]
    networks: [storage]
    volumes: ["etcd:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, etcdctl, endpoint, health]

  # The next two images hold no program that could check health, so `cluster` checks for them.
  kube-apiserver:
    <<: *server
    image: ${KUBE_APISERVER_IMAGE:-registry.k8s.io/kube-apiserver:v1.34.3}
    entrypoint:
      - kube-apiserver
      - --etcd-servers=http://etcd:2379
      - --tls-cert-file=/credentials/apiserver.crt
      - --tls-private-key-file=/credentials/apiserver.key
      - --token-auth-file=/credentials/tokens.csv
      - --authorization-mode=RBAC
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/credentials/apiserver.key
      - --service-account-signing-key-file=/credentials/apiserver.key
      - --service-cluster-ip-range=10.96.0.0/16
      - --endpoint-reconciler-type=none
      - --feature-gates=WatchList=false
      - --enable-aggregator-routing=true # a webhook call goes to endpoints, never to a Service's address
    environment: # Compose would fill these in from Docker's client settings
      {HTTP_PROXY: "", HTTPS_PROXY: "", http_proxy: "", https_proxy: ""}
    networks: [default, storage]
    ports: ["127.0.0.1:${API_PORT:-16443}:6443"]
    stop_grace_period: 2s
    depends_on:
      credentials: {condition: service_completed_successfully}
      etcd: {condition: service_healthy}

  kube-controller-manager:
    <<: *server
    image: ${KUBE_CONTROLLER_MANAGER_IMAGE:-registry.k8s.io/kube-controller-manager:v1.34.3}
    entrypoint:
      - kube-controller-manager
      - --kubeconfig=/credentials/admin.kubeconfig
      - --controllers=garbagecollector,namespace,serviceaccount
      - --leader-elect=false
      - --secure-port=0
    restart: on-failure
    depends_on: [kube-apiserver]

  # Installs the CRDs and the services' roles. Then, since no pod can run, reports istiod as available.
  cluster:
    <<: *own-image
    entrypoint: [python, /compose/cluster.py]
    stop_signal: SIGINT
    network_mode: service:kube-apiserver
    volumes: ["credentials:/credentials:ro", "./deploy/compose:/compose:ro,z"]
    depends_on:
      kube-apiserver: {condition: service_started, restart: true}
      kube-controller-manager: {condition: service_started}
    healthcheck:
      <<: *checks
      test: [CMD, python, /compose/cluster.py, --check]

  watcher-gateways:
    <<: *service
    command: [serve, watcher, --group=gateways, --config=/credentials/watcher-gateways.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/watcher-gateways.kubeconfig}

  watcher-platform:
    <<: *service
    command: [serve, watcher, --group=platform, --config=/credentials/watcher-platform.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/watcher-platform.kubeconfig}

  watcher-olm:
    <<: *service
    command: [serve, watcher, --group=olm, --config=/credentials/watcher-olm.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/watcher-olm.kubeconfig}

  watcher-operands:
    <<: *service
    command: [serve, watcher, --group=operands, --config=/credentials/watcher-operands.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/watcher-operands.kubeconfig}

  watcher-routes:
    <<: *service
    command: [serve, watcher, --group=routes, --config=/credentials/watcher-routes.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/watcher-routes.kubeconfig}

  installer:
    <<: *service
    command: [serve, installer, --config=/credentials/installer.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/installer.kubeconfig}

  status:
    <<: *service
    command: [serve, status, --config=/credentials/status.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/status.kubeconfig}

  endpoints:
    <<: *service
    command: [serve, endpoints, --config=/credentials/endpoints.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/endpoints.kubeconfig}

  schema:
    <<: *service
    command: [serve, schema, --config=/credentials/schema.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/schema.kubeconfig}

  fleet:
    <<: *service
    command: [serve, fleet, --config=/credentials/fleet.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/fleet.kubeconfig}

  console:
    <<: *service
    command: [serve, console, --config=/credentials/console.yaml]
    environment: {<<: *environment, KUBECONFIG: /credentials/console.kubeconfig}
    ports: ["127.0.0.1:${CONSOLE_PORT:-8080}:8080"]

  jaeger:
    profiles: [observability]
    image: ${JAEGER_IMAGE:-docker.io/jaegertracing/jaeger:2.10.0}
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]

  prometheus:
    profiles: [observability]
    image: ${PROMETHEUS_IMAGE:-docker.io/prom/prometheus:v3.5.0}
    command: [--config.file=/etc/gatewright/prometheus.yaml, --storage.tsdb.path=/tmp/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/compose/prometheus.yaml:/etc/gatewright/prometheus.yaml:ro,z
      - ./helm/gatewright/files/alerts.yaml:/etc/gatewright/alerts.yaml:ro,z
    healthcheck:
      <<: *checks
      test: [CMD, wget, -Y, "off", -qO-, "http://127.0.0.1:9090/-/ready"]

networks:
  storage: {internal: true}

volumes:
  credentials:
  etcd:
  nats:
