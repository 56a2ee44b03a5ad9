# Prometheus rules, for the chart's PrometheusRule and the Compose stack. docs/metrics.md lists them.
groups:
  - name: gatewright
    rules:
      - alert: GatewrightDown
        expr: absent(up{job="gatewright", component=~"installer|all"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No installer is running.
          description: istiod keeps running, but nothing repairs or upgrades it. Look at Gatewright's pods.
      - alert: GatewrightControllerNotReady
        expr: max by (cluster) (gatewright_controller_ready{reason!~"Rehearsing|AwaitingApproval|MovingGateways|RolloutPaused"}) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: istiod is not available as wanted on cluster {{ $labels.cluster }}.
          description: The GatewayClass's ControllerReady condition, or `gatewright status`, gives the cause.
      - alert: GatewrightGatewaysPaused
        expr: max by (cluster) (gatewright_rollout_gateways{stage=~"Paused|Blocked"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A rollout has kept Gateways on cluster {{ $labels.cluster }} waiting for half an hour.
          description: They serve, but take no new pod template. `gatewright rollout status` says what it waits for.
      - alert: GatewrightGatewayDown
        expr: max by (cluster, gateway) (gatewright_gateway_problem{state="Down"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Gateway {{ $labels.gateway }} on cluster {{ $labels.cluster }} serves no traffic.
          description: "`gatewright gateways` gives the cause, and `gatewright why HOST` a remedy."
      - alert: GatewrightGatewayDegraded
        expr: max by (cluster, gateway) (gatewright_gateway_problem{state="Degraded"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A pod, a listener or a route of Gateway {{ $labels.gateway }} on cluster {{ $labels.cluster }} is broken.
          description: "`gatewright gateways` gives the cause, and `gatewright why HOST` a remedy."
      - alert: GatewrightServiceNotReady
        expr: max by (component) (gatewright_ready) == 0 or max by (component) (up{job="gatewright"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of {{ $labels.component }} is ready.
          description: Its /readyz says what it waits for.
      - alert: GatewrightBusDisconnected
        expr: min by (component) (gatewright_bus_connected) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} cannot reach NATS."
          description: It does no work meanwhile. Look at the NATS pods, then at the service's log.
      - alert: GatewrightNoLeader
        expr: max by (cluster, component) (gatewright_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of {{ $labels.component }} leads cluster {{ $labels.cluster }}.
          description: Leases last seconds. Look for a slow NATS, or a pod that is short of CPU.
      - alert: GatewrightWatchFailing
        expr: count by (cluster) (max by (cluster, kind) (gatewright_watch_synced) == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} kinds cannot be watched on cluster {{ $labels.cluster }}."
          description: Its API server is unreachable or a right is missing. Run `gatewright check`.
      - alert: GatewrightWatchStale
        expr: max by (cluster) (min by (cluster, kind) (gatewright_watch_age_seconds)) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A watch on cluster {{ $labels.cluster }} has not heard from the API server for minutes.
          description: Look for a proxy or firewall that holds long connections open but drops their data.
      - alert: GatewrightBusLagging
        expr: histogram_quantile(0.99, sum by (le, component) (rate(gatewright_bus_lag_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Changes take more than 5 s to reach {{ $labels.component }}.
          description: Give that service or NATS more CPU.
      - alert: GatewrightRepairLoop
        expr: sum by (cluster, kind) (increase(gatewright_repairs_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Something keeps changing a {{ $labels.kind }} of istiod on cluster {{ $labels.cluster }}.
          description: "`gatewright history` names the writer. Stop it, or add the field to ignoreDrift."
      - alert: GatewrightHelmFailing
        expr: sum by (cluster) (increase(gatewright_helm_runs_total{outcome!="success"}[15m])) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Helm keeps failing on cluster {{ $labels.cluster }}.
          description: The GatewayClass's ControllerInstalled condition quotes Helm.
      - alert: GatewrightFleetStopped
        expr: gatewright_fleet_ready{reason=~"Halted|ClustersFailed|InvalidSpec|VersionUnavailable"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Fleet {{ $labels.fleet }} is {{ $labels.reason }}.
          description: "`gatewright rollout status --fleet {{ $labels.fleet }}` names the clusters and why."
      - alert: GatewrightCredentialsExpiring
        expr: gatewright_credentials_expiring == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The credentials for cluster {{ $labels.cluster }} end soon, and are not being renewed.
          description: The Installation's CredentialsValid condition says when, and what to do.
