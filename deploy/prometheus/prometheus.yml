# An example. The rules know the server and the subnet managers by these job names.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{ targets: ["localhost:9093"] }]

scrape_configs:
  - job_name: railsight-server
    # With thousands of ports its page has over 100,000 series.
    scrape_timeout: 25s
    authorization: { credentials_file: /etc/prometheus/railsight-read-token }
    static_configs: [{ targets: ["head:5028"] }]

  - job_name: railsight-agents
    static_configs: [{ targets: ["gpu001:5027", "gpu002:5027"] }]
    metric_relabel_configs:
      # Most of an agent's series, and no rule or dashboard reads them.
      - source_labels: [__name__]
        regex: railsight_probe_round_trip_seconds_bucket|railsight_nic_raw_total
        action: drop

  # Leave this out unless you run `railsight sm --listen`.
  - job_name: railsight-sm
    static_configs: [{ targets: ["head:5029", "head2:5029"] }]
