# railsight's alerts, for Prometheus 2.42 or later. The runbook is docs/alerts.md.

groups:
  # Whether the other alerts can be believed.
  - name: railsight-health
    rules:
      - alert: RailsightServerDown
        # `up` tells which of several servers; `absent` covers one that is not a target at all.
        expr: up{job=~".*railsight-server.*"} == 0 or on () absent(railsight_server_info)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: The railsight server gives no metrics, so no fault would raise an alert
          runbook_url: docs/alerts.md#railsightserverdown

      - alert: RailsightNoReports
        expr: |
          rate(railsight_reports_stored_total[5m]) == 0
          and sum without (state) (railsight_hosts{state=~"measured|silent"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The railsight server has hosts in service, and stores no reports from any
          runbook_url: docs/alerts.md#railsightnoreports

      - alert: RailsightHostsUnmeasured
        expr: railsight_hosts{state="unmeasured"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Hosts that report, but have no path that answers: {{ $value }}"
          runbook_url: docs/alerts.md#railsighthostsunmeasured

      - alert: RailsightAgentNotJoined
        # The server itself tells of agents that it knows, and is judged above when it is away.
        expr: |
          (railsight_agent_server_up == 0 unless on (node) railsight_host_report_age_seconds)
          and on () railsight_server_info
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The agent on {{ $labels.node }} runs, and has never reached the server"
          runbook_url: docs/alerts.md#railsightagentnotjoined

  # One alert for each finding, so that a bad cable is one alert and not one for each path across it,
  # and so that `railsight silence` and maintenance hold. The severity is the finding's.
  # Looking back 2m bridges a restart of the server, and a fault that comes and goes.
  - name: railsight-findings
    rules:
      - alert: RailsightDataStale
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"agent_silent|switch_silent|subnet_unwatched"
          }[2m])
        for: 15m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightdatastale

      - alert: RailsightPathsFailed
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"(nic|link|switch|path)_down|nic_flapping|black_hole|large_packets_lost|host_stalled|(peer_)?unreachable"
          }[2m])
        for: 3m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightpathsfailed

      - alert: RailsightPathsLossy
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"(nic|link|switch|path)_lossy"
          }[2m])
        for: 3m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightpathslossy

      - alert: RailsightPathsSlow
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"(nic|link|switch|path)_slow"
          }[2m])
        for: 10m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightpathsslow

      - alert: RailsightLinkErrors
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"(symbol|link|crc|fec)_errors|link_(flapping|degraded|missing)|counter_saturated"
          }[2m])
        for: 5m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightlinkerrors

      - alert: RailsightPauseStorm
        # At once: a few seconds of this stall every job that shares the priority.
        expr: |
          max_over_time(railsight_finding_info{kind=~"host_storm|pfc_deadlock|watchdog_fired", severity!="info"}[2m])
          or max_over_time(railsight_finding_info{kind="paused", severity="critical"}[2m])
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightpausestorm

      - alert: RailsightCongestion
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"incast|slow_receiver|ecmp_imbalance|congestion|packet_discards|traffic_(anomaly|trend)"
          }[2m])
          or max_over_time(railsight_finding_info{kind="paused", severity="warning"}[2m])
        for: 15m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightcongestion

      - alert: RailsightBandwidthRegression
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"bandwidth_regression|slow_(node|pair)|(relay|nccl_socket)_fallback"
          }[2m])
        for: 5m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightbandwidthregression

      - alert: RailsightNoMasterSm
        # Long enough for a failover, which takes OpenSM over a minute.
        expr: max_over_time(railsight_finding_info{kind="no_master_sm"}[2m])
        for: 4m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.subject }} has no master subnet manager"
          runbook_url: docs/alerts.md#railsightnomastersm

      - alert: RailsightNoStandbySm
        expr: max_over_time(railsight_finding_info{kind="no_standby_sm"}[2m])
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.subject }} has a master subnet manager, and no standby"
          runbook_url: docs/alerts.md#railsightnostandbysm

      - alert: RailsightSmConflict
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind=~"two_master_sms|sm_(priority|unresponsive)"
          }[2m])
        for: 5m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightsmconflict

      - alert: RailsightOtherFinding
        # Every kind that no other rule has, and so those of later releases too.
        expr: |
          max_over_time(railsight_finding_info{severity!="info",
            kind!~"agent_silent|switch_silent|subnet_unwatched",
            kind!~"(nic|link|switch|path)_(down|lossy|slow)",
            kind!~"nic_flapping|black_hole|large_packets_lost|host_stalled|(peer_)?unreachable",
            kind!~"(symbol|link|crc|fec)_errors|link_(flapping|degraded|missing)|counter_saturated",
            kind!~"host_storm|pfc_deadlock|watchdog_fired|paused",
            kind!~"incast|slow_receiver|ecmp_imbalance|congestion|packet_discards|traffic_(anomaly|trend)",
            kind!~"bandwidth_regression|slow_(node|pair)|(relay|nccl_socket)_fallback|bench_(stale|failure_rate)",
            kind!~"no_(master|standby)_sm|two_master_sms|sm_(priority|unresponsive)"
          }[2m])
          or max_over_time(railsight_finding_info{kind="bench_failure_rate", node!=""}[2m])
        for: 5m
        annotations:
          summary: "{{ $labels.id }}: {{ $labels.kind }} at {{ $labels.subject }}"
          runbook_url: docs/alerts.md#railsightotherfinding

  # The bandwidth tests themselves. NCCL and streams are judged apart, by the label `family`.
  - name: railsight-bench
    rules:
      - record: railsight:bench_runs:total
        expr: last_over_time(fabric_nccl_bench_run_total[5m])
        labels: { family: nccl }
      - record: railsight:bench_runs:total
        expr: last_over_time(railsight_stream_runs_total[5m])
        labels: { family: stream }
      - record: railsight:bench_last_success:age_seconds
        expr: time() - last_over_time(fabric_nccl_bench_last_success_timestamp_seconds[5m])
        labels: { family: nccl }
      - record: railsight:bench_last_success:age_seconds
        expr: time() - last_over_time(railsight_stream_last_success_timestamp_seconds[5m])
        labels: { family: stream }

      - alert: RailsightBenchStale
        # Without any success there is no timestamp, and only the server knows when the runs began.
        expr: |
          railsight:bench_last_success:age_seconds > 36 * 3600
          or (
            (sum without (outcome) (railsight:bench_runs:total) > 0 unless railsight:bench_last_success:age_seconds)
            and on (job, instance) max_over_time(railsight_finding_info{kind="bench_stale"}[2m])
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "No {{ $labels.family }} bandwidth test has succeeded for 36 hours"
          runbook_url: docs/alerts.md#railsightbenchstale

      - alert: RailsightBenchFailing
        # A skip counts on neither side. `increase` extrapolates, hence the rounding.
        expr: |
          round(sum without (outcome) (increase(railsight:bench_runs:total{outcome=~"timeout|error"}[1d]))) >= 3
          and
            sum without (outcome) (increase(railsight:bench_runs:total{outcome=~"timeout|error"}[1d]))
            / sum without (outcome) (increase(railsight:bench_runs:total{outcome!="skipped"}[1d])) >= 0.2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} {{ $labels.family }} bandwidth tests have failed in a day: a fifth or more of those that ran"
          runbook_url: docs/alerts.md#railsightbenchfailing

  # From `railsight sm --listen`. These need no server.
  - name: railsight-sm
    rules:
      - alert: RailsightSmDown
        expr: up{job=~".*railsight-sm.*"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The subnet manager at {{ $labels.instance }} gives no metrics"
          runbook_url: docs/alerts.md#railsightsmdown

      - alert: RailsightSmStuck
        # A standby's subnet is never up, and its master may be OpenSM, which exports nothing.
        expr: |
          railsight_sm_subnet_up == 0
          and ignoring (state) railsight_sm_state{state=~"master|discovering"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The subnet manager on {{ $labels.node }} does not get its subnet up"
          runbook_url: docs/alerts.md#railsightsmstuck

      - alert: RailsightSmAlone
        # Only a master has this series.
        expr: railsight_sm_standby_managers == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "No manager stands by for the master on {{ $labels.node }}"
          runbook_url: docs/alerts.md#railsightsmalone
