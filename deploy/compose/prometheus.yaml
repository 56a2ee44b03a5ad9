global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [/etc/gatewright/alerts.yaml]
scrape_configs:
  - job_name: gatewright
    static_configs:
      - targets:
          - watcher-gateways:8080
          - watcher-platform:8080
          - watcher-olm:8080
          - watcher-operands:8080
          - watcher-routes:8080
          - installer:8080
          - status:8080
          - endpoints:8080
          - schema:8080
          - fleet:8080
          - console:8080
    relabel_configs:
      - {source_labels: [__address__], regex: "(.*):8080", target_label: component}
