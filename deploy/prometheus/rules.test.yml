# `promtool test rules rules.test.yml`. Each alert has a case in which it fires, and one in which it must not.
# A sample a minute: `1x9` is ten of them, and `stale` is a series that a scrape no longer finds.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a server that restarts is no alarm, and one that stays away is one alarm
    interval: 1m
    input_series:
      - series: up{job="railsight-server", instance="head"}
        values: 1 1 0 0 1 1 0x9
      - series: railsight_server_info{job="railsight-server", instance="head"}
        values: 1 1 stale _ 1 1 stale
      - series: railsight_agent_server_up{node="gpu1"}
        values: 0x30
    alert_rule_test:
      - { alertname: RailsightServerDown, eval_time: 3m, exp_alerts: [] }
      - alertname: RailsightServerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: railsight-server, instance: head }
            exp_annotations:
              summary: "The railsight server gives no metrics, so no fault would raise an alert"
              runbook_url: docs/alerts.md#railsightserverdown
      - { alertname: RailsightAgentNotJoined, eval_time: 25m, exp_alerts: [] }

  - name: a server that is not scraped at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: RailsightServerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "The railsight server gives no metrics, so no fault would raise an alert"
              runbook_url: docs/alerts.md#railsightserverdown
      - { alertname: RailsightBenchStale, eval_time: 30m, exp_alerts: [] }

  - name: reports stop at a server with hosts in service
    interval: 1m
    input_series:
      - series: railsight_reports_stored_total{instance="stuck"}
        values: 0+60x5 300x20
      - series: railsight_hosts{instance="stuck", state="silent"}
        values: 8x25
      - series: railsight_reports_stored_total{instance="restarted"}
        values: 0+60x8 0+60x16
      - series: railsight_hosts{instance="restarted", state="measured"}
        values: 8x25
      - series: railsight_reports_stored_total{instance="idle"}
        values: 0x25
      - series: railsight_hosts{instance="idle", state="measured"}
        values: 0x25
      - series: railsight_hosts{instance="idle", state="maintenance"}
        values: 8x25
    alert_rule_test:
      - { alertname: RailsightNoReports, eval_time: 10m, exp_alerts: [] }
      - alertname: RailsightNoReports
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck }
            exp_annotations:
              summary: "The railsight server has hosts in service, and stores no reports from any"
              runbook_url: docs/alerts.md#railsightnoreports

  - name: hosts are unmeasured as they join, and later for good
    interval: 1m
    input_series:
      - series: railsight_hosts{state="unmeasured"}
        values: 8x4 0x4 2x40
      - series: railsight_hosts{state="maintenance"}
        values: 3x50
    alert_rule_test:
      - { alertname: RailsightHostsUnmeasured, eval_time: 35m, exp_alerts: [] }
      - alertname: RailsightHostsUnmeasured
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, state: unmeasured }
            exp_annotations:
              summary: "Hosts that report, but have no path that answers: 2"
              runbook_url: docs/alerts.md#railsighthostsunmeasured

  - name: of two agents that are cut off, the server knows one
    interval: 1m
    input_series:
      - series: railsight_server_info
        values: 1x20
      - series: railsight_agent_server_up{node="known"}
        values: 0x20
      - series: railsight_host_report_age_seconds{node="known"}
        values: 0+60x20
      - series: railsight_agent_server_up{node="new"}
        values: 0x20
    alert_rule_test:
      - { alertname: RailsightAgentNotJoined, eval_time: 10m, exp_alerts: [] }
      - alertname: RailsightAgentNotJoined
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, node: new }
            exp_annotations:
              summary: "The agent on new runs, and has never reached the server"
              runbook_url: docs/alerts.md#railsightagentnotjoined

  - name: one host reboots, and another stays silent
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="agent_silent", severity="warning", subject="gpu1"}
        values: 1x9 stale
      - series: railsight_finding_info{id="F2", kind="agent_silent", severity="warning", subject="gpu2"}
        values: _x10 1x20
    alert_rule_test:
      - { alertname: RailsightDataStale, eval_time: 16m, exp_alerts: [] }
      - alertname: RailsightDataStale
        eval_time: 26m
        exp_alerts:
          - exp_labels: { id: F2, kind: agent_silent, severity: warning, subject: "gpu2" }
            exp_annotations:
              summary: "F2: agent_silent at gpu2"
              runbook_url: docs/alerts.md#railsightdatastale

  - name: a link that bounces is no alarm, and a dead one stays one through a restart of the server
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="nic_down", severity="critical", subject="gpu1 ens1"}
        values: 1 stale
      - series: railsight_finding_info{id="F2", kind="link_down", severity="critical", subject="leaf1 swp3 ↔ spine2 swp1"}
        values: _x5 1x4 stale 1x4 stale
    alert_rule_test:
      - { alertname: RailsightPathsFailed, eval_time: 4m, exp_alerts: [] }
      - alertname: RailsightPathsFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: { id: F2, kind: link_down, severity: critical, subject: "leaf1 swp3 ↔ spine2 swp1" }
            exp_annotations:
              summary: "F2: link_down at leaf1 swp3 ↔ spine2 swp1"
              runbook_url: docs/alerts.md#railsightpathsfailed
      - { alertname: RailsightPathsFailed, eval_time: 20m, exp_alerts: [] }

  - name: loss keeps its finding's severity, and is neither a failed path nor a slow one
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="link_lossy", severity="critical", subject="leaf1 swp3 ↔ spine2 swp1"}
        values: 1x15
    alert_rule_test:
      - { alertname: RailsightPathsLossy, eval_time: 2m, exp_alerts: [] }
      - alertname: RailsightPathsLossy
        eval_time: 5m
        exp_alerts:
          - exp_labels: { id: F1, kind: link_lossy, severity: critical, subject: "leaf1 swp3 ↔ spine2 swp1" }
            exp_annotations:
              summary: "F1: link_lossy at leaf1 swp3 ↔ spine2 swp1"
              runbook_url: docs/alerts.md#railsightpathslossy
      - { alertname: RailsightPathsFailed, eval_time: 15m, exp_alerts: [] }
      - { alertname: RailsightPathsSlow, eval_time: 15m, exp_alerts: [] }

  - name: a NIC is slow for five minutes, and another for longer
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="nic_slow", severity="warning", subject="gpu1 ens1"}
        values: 1x4 stale
      - series: railsight_finding_info{id="F2", kind="nic_slow", severity="warning", subject="gpu2 ens1"}
        values: _x5 1x15
    alert_rule_test:
      - { alertname: RailsightPathsSlow, eval_time: 11m, exp_alerts: [] }
      - alertname: RailsightPathsSlow
        eval_time: 16m
        exp_alerts:
          - exp_labels: { id: F2, kind: nic_slow, severity: warning, subject: "gpu2 ens1" }
            exp_annotations:
              summary: "F2: nic_slow at gpu2 ens1"
              runbook_url: docs/alerts.md#railsightpathsslow

  - name: errors that rise count, and totals of unknown age do not
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="link_errors", severity="info", subject="subnet S1"}
        values: 1x20
      - series: railsight_finding_info{id="F2", kind="symbol_errors", severity="warning", subject="leaf1[17] ↔ spine2[1]"}
        values: _x10 1x10
    alert_rule_test:
      - { alertname: RailsightLinkErrors, eval_time: 9m, exp_alerts: [] }
      - alertname: RailsightLinkErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: { id: F2, kind: symbol_errors, severity: warning, subject: "leaf1[17] ↔ spine2[1]" }
            exp_annotations:
              summary: "F2: symbol_errors at leaf1[17] ↔ spine2[1]"
              runbook_url: docs/alerts.md#railsightlinkerrors

  - name: pauses are congestion while data moves, and a storm at once when it stops
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="paused", severity="warning", subject="leaf1 swp3"}
        values: 1x20
      - series: railsight_finding_info{id="F2", kind="incast", severity="warning", subject="leaf2 swp1"}
        values: 1x5 stale
      - series: railsight_finding_info{id="F3", kind="host_storm", severity="critical", subject="gpu1 ens1"}
        values: _x10 1 stale
      - series: railsight_finding_info{id="F4", kind="paused", severity="critical", subject="leaf3 swp1"}
        values: _x10 1 stale
    alert_rule_test:
      - { alertname: RailsightPauseStorm, eval_time: 9m, exp_alerts: [] }
      - alertname: RailsightPauseStorm
        eval_time: 10m
        exp_alerts:
          - exp_labels: { id: F3, kind: host_storm, severity: critical, subject: "gpu1 ens1" }
            exp_annotations:
              summary: "F3: host_storm at gpu1 ens1"
              runbook_url: docs/alerts.md#railsightpausestorm
          - exp_labels: { id: F4, kind: paused, severity: critical, subject: "leaf3 swp1" }
            exp_annotations:
              summary: "F4: paused at leaf3 swp1"
              runbook_url: docs/alerts.md#railsightpausestorm
      - { alertname: RailsightCongestion, eval_time: 10m, exp_alerts: [] }
      - alertname: RailsightCongestion
        eval_time: 16m
        exp_alerts:
          - exp_labels: { id: F1, kind: paused, severity: warning, subject: "leaf1 swp3" }
            exp_annotations:
              summary: "F1: paused at leaf1 swp3"
              runbook_url: docs/alerts.md#railsightcongestion

  - name: a regression ends with its finding
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="bandwidth_regression", severity="warning", subject="gpu1 ↔ gpu2"}
        values: 1x9 stale
    alert_rule_test:
      - alertname: RailsightBandwidthRegression
        eval_time: 6m
        exp_alerts:
          - exp_labels: { id: F1, kind: bandwidth_regression, severity: warning, subject: "gpu1 ↔ gpu2" }
            exp_annotations:
              summary: "F1: bandwidth_regression at gpu1 ↔ gpu2"
              runbook_url: docs/alerts.md#railsightbandwidthregression
      - { alertname: RailsightBandwidthRegression, eval_time: 13m, exp_alerts: [] }

  - name: a failover leaves a master without a standby
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="no_master_sm", severity="critical", subject="subnet S1"}
        values: 1 1 stale
      - series: railsight_finding_info{id="F2", kind="no_standby_sm", severity="info", subject="subnet S1"}
        values: _ _ 1x40
    alert_rule_test:
      - { alertname: RailsightNoMasterSm, eval_time: 3m, exp_alerts: [] }
      - { alertname: RailsightNoMasterSm, eval_time: 4m, exp_alerts: [] }
      - { alertname: RailsightNoMasterSm, eval_time: 35m, exp_alerts: [] }
      - { alertname: RailsightNoStandbySm, eval_time: 20m, exp_alerts: [] }
      - alertname: RailsightNoStandbySm
        eval_time: 35m
        exp_alerts:
          - exp_labels: { id: F2, kind: no_standby_sm, severity: warning, subject: "subnet S1" }
            exp_annotations:
              summary: "F2: subnet S1 has a master subnet manager, and no standby"
              runbook_url: docs/alerts.md#railsightnostandbysm

  - name: the only master has gone
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="no_master_sm", severity="critical", subject="subnet S1"}
        values: 1x40
    alert_rule_test:
      - alertname: RailsightNoMasterSm
        eval_time: 5m
        exp_alerts:
          - exp_labels: { id: F1, kind: no_master_sm, severity: critical, subject: "subnet S1" }
            exp_annotations:
              summary: "F1: subnet S1 has no master subnet manager"
              runbook_url: docs/alerts.md#railsightnomastersm
      - { alertname: RailsightNoStandbySm, eval_time: 35m, exp_alerts: [] }

  - name: two masters settle it between them in one subnet, and not in the other
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="two_master_sms", severity="critical", subject="subnet S1"}
        values: 1 1 stale
      - series: railsight_finding_info{id="F2", kind="two_master_sms", severity="critical", subject="subnet S2"}
        values: _x5 1x10
    alert_rule_test:
      - { alertname: RailsightSmConflict, eval_time: 5m, exp_alerts: [] }
      - alertname: RailsightSmConflict
        eval_time: 11m
        exp_alerts:
          - exp_labels: { id: F2, kind: two_master_sms, severity: critical, subject: "subnet S2" }
            exp_annotations:
              summary: "F2: two_master_sms at subnet S2"
              runbook_url: docs/alerts.md#railsightsmconflict

  - name: a kind from a later release and a host whose tests fail, but not advice or what another rule has
    interval: 1m
    input_series:
      - series: railsight_finding_info{id="F1", kind="tuning_advice", severity="info", subject="leaf1"}
        values: 1x20
      - series: railsight_finding_info{id="F2", kind="bench_failure_rate", severity="warning", subject="the bandwidth tests"}
        values: 1x20
      - series: railsight_finding_info{id="F3", kind="optics_dim", severity="critical", subject="leaf1 swp3"}
        values: _x10 1x10
      - series: railsight_finding_info{id="F4", kind="bench_failure_rate", severity="warning", subject="gpu1", node="gpu1"}
        values: _x10 1x10
    alert_rule_test:
      - { alertname: RailsightOtherFinding, eval_time: 9m, exp_alerts: [] }
      - alertname: RailsightOtherFinding
        eval_time: 16m
        exp_alerts:
          - exp_labels: { id: F3, kind: optics_dim, severity: critical, subject: "leaf1 swp3" }
            exp_annotations:
              summary: "F3: optics_dim at leaf1 swp3"
              runbook_url: docs/alerts.md#railsightotherfinding
          - exp_labels: { id: F4, kind: bench_failure_rate, severity: warning, subject: "gpu1", node: gpu1 }
            exp_annotations:
              summary: "F4: bench_failure_rate at gpu1"
              runbook_url: docs/alerts.md#railsightotherfinding

  - name: the last success was 35 hours before the start, until another comes
    interval: 1m
    input_series:
      - series: fabric_nccl_bench_last_success_timestamp_seconds
        values: -126000x89 5400x10
    alert_rule_test:
      - { alertname: RailsightBenchStale, eval_time: 59m, exp_alerts: [] }
      - alertname: RailsightBenchStale
        eval_time: 80m
        exp_alerts:
          - exp_labels: { severity: warning, family: nccl }
            exp_annotations:
              summary: "No nccl bandwidth test has succeeded for 36 hours"
              runbook_url: docs/alerts.md#railsightbenchstale
      - { alertname: RailsightBenchStale, eval_time: 95m, exp_alerts: [] }

  - name: streams have never succeeded, and NCCL has never run
    interval: 1m
    input_series:
      - series: railsight_stream_runs_total{outcome="error"}
        values: 2x60
      - series: fabric_nccl_bench_run_total{outcome="error"}
        values: 0x60
      - series: railsight_finding_info{id="F1", kind="bench_stale", severity="warning", subject="the bandwidth tests"}
        values: _x30 1x30
    alert_rule_test:
      - { alertname: RailsightBenchStale, eval_time: 29m, exp_alerts: [] }
      - alertname: RailsightBenchStale
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning, family: stream }
            exp_annotations:
              summary: "No stream bandwidth test has succeeded for 36 hours"
              runbook_url: docs/alerts.md#railsightbenchstale

  - name: neither many skips, nor two failures, nor a small share of failures is an alarm
    interval: 1m
    input_series:
      - series: fabric_nccl_bench_run_total{outcome="skipped"}
        values: 0+10x40
      - series: fabric_nccl_bench_run_total{outcome="success"}
        values: 0x40
      - series: fabric_nccl_bench_run_total{outcome="error"}
        values: 50 52x39
      - series: railsight_stream_runs_total{outcome="success"}
        values: 0 100x39
      - series: railsight_stream_runs_total{outcome="timeout"}
        values: 0 10x39
    alert_rule_test:
      - { alertname: RailsightBenchFailing, eval_time: 40m, exp_alerts: [] }

  - name: skips do not hide failures, and neither does a restart
    interval: 1m
    input_series:
      - series: fabric_nccl_bench_run_total{outcome="skipped"}
        values: 0 500x9 stale _ 500x28
      - series: fabric_nccl_bench_run_total{outcome="success"}
        values: 0 6x9 stale _ 6x28
      - series: fabric_nccl_bench_run_total{outcome="error"}
        values: 0 2x9 stale _ 2x28
      - series: fabric_nccl_bench_run_total{outcome="timeout"}
        values: 0 2x9 stale _ 2x28
    alert_rule_test:
      - alertname: RailsightBenchFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, family: nccl }
            exp_annotations:
              summary: "4 nccl bandwidth tests have failed in a day: a fifth or more of those that ran"
              runbook_url: docs/alerts.md#railsightbenchfailing

  - name: a manager restarts, and later stays away
    interval: 1m
    input_series:
      - series: up{job="railsight-sm", instance="head"}
        values: 1 0 0 1 1 0x10
      - series: up{job="node", instance="head"}
        values: 0x15
    alert_rule_test:
      - { alertname: RailsightSmDown, eval_time: 6m, exp_alerts: [] }
      - alertname: RailsightSmDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, job: railsight-sm, instance: head }
            exp_annotations:
              summary: "The subnet manager at head gives no metrics"
              runbook_url: docs/alerts.md#railsightsmdown

  - name: a standby for OpenSM is well, until it takes over and cannot finish
    interval: 1m
    input_series:
      - series: railsight_sm_subnet_up{node="sm1"}
        values: 0x20
      - series: railsight_sm_state{node="sm1", state="standby"}
        values: 1x9 0x10
      - series: railsight_sm_state{node="sm1", state="discovering"}
        values: 0x9 1 0x9
      - series: railsight_sm_state{node="sm1", state="master"}
        values: 0x10 1x9
    alert_rule_test:
      - { alertname: RailsightSmStuck, eval_time: 9m, exp_alerts: [] }
      - alertname: RailsightSmStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, node: sm1 }
            exp_annotations:
              summary: "The subnet manager on sm1 does not get its subnet up"
              runbook_url: docs/alerts.md#railsightsmstuck

  - name: a standby reboots, and later stays away
    interval: 1m
    input_series:
      - series: railsight_sm_standby_managers{node="sm1"}
        values: 0x9 1x9 0x40
    alert_rule_test:
      - { alertname: RailsightSmAlone, eval_time: 35m, exp_alerts: [] }
      - alertname: RailsightSmAlone
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, node: sm1 }
            exp_annotations:
              summary: "No manager stands by for the master on sm1"
              runbook_url: docs/alerts.md#railsightsmalone
