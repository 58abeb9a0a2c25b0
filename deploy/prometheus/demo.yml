# For `RAILSIGHT_TOKEN=demo railsight demo --agent-listen 127.0.0.1`. It notifies nobody.
global:
  scrape_interval: 15s
  scrape_timeout: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: railsight-server
    authorization: { credentials: demo }
    static_configs: [{ targets: ["127.0.0.1:5028"] }]

  - job_name: railsight-agents
    http_sd_configs: [{ url: "http://127.0.0.1:5027/targets" }]
    metric_relabel_configs:
      - source_labels: [__name__]
        regex: railsight_probe_round_trip_seconds_bucket|railsight_nic_raw_total
        action: drop
