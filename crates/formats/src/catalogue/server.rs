//! The server's families.

families! {
    "server" with "" {
        /// 1 for the state that the fabric is in, else 0: fit, degraded, unfit or unknown.
        FITNESS: Gauge = "railsight_fitness" with "state";
        /// Open findings that are not silenced.
        FINDINGS: Gauge = "railsight_findings" with "severity";
        /// Always 1, for each open finding that is not silenced. Its subject is the thing to fix,
        /// such as both ends of a cable.
        FINDING_INFO: Gauge = "railsight_finding_info"
            with "id kind severity node nic switch port subject";
        /// When the finding opened.
        FINDING_OPENED: Gauge = "railsight_finding_opened_timestamp_seconds" with "id";
        /// Hosts by state: measured, unmeasured, silent, maintenance or retired.
        HOSTS: Gauge = "railsight_hosts" with "state";
        /// Time since the host's agent was last heard.
        HOST_REPORT_AGE: Gauge = "railsight_host_report_age_seconds" with "node";
        /// The p50 and p99 of recent RDMA Reads, or echoes over UDP, on the paths from and to the
        /// host.
        HOST_ROUND_TRIP: Gauge = "railsight_host_round_trip_seconds" with "node statistic";
        /// Share of recent probes lost on the paths from and to the host.
        HOST_LOSS_RATIO: Gauge = "railsight_host_loss_ratio" with "node";
        /// NICs by whether probes reach them: measured or unmeasured.
        COVERAGE_NICS: Gauge = "railsight_coverage_nics" with "state";
        /// Known links between switches, by the paths across them in their worse direction: covered
        /// (3 or more), thin (1 or 2) or unmeasured.
        COVERAGE_LINKS: Gauge = "railsight_coverage_links" with "state";
        /// Paths by how well their course is known: exact, candidates, sprayed or unknown.
        COVERAGE_PATHS: Gauge = "railsight_coverage_paths" with "course";
        /// Agents' reports committed to the database.
        REPORTS_STORED: Counter = "railsight_reports_stored_total";
        /// Requests that got 429 because the server was overloaded.
        REQUESTS_REFUSED: Counter = "railsight_requests_refused_total";
        /// Always 1, with the server's version and strategy.
        SERVER_INFO: Gauge = "railsight_server_info" with "version strategy";
    }

    "classes" with "network transport latency_type software regions" {
        /// The class's paths in the plan.
        CLASS_PATHS: Gauge = "railsight_class_paths";
        /// Paths whose latest report has no answered probe.
        CLASS_FAILED_PATHS: Gauge = "railsight_class_failed_paths";
        /// The round trip that paths of the class are judged against.
        CLASS_BASELINE: Gauge = "railsight_class_baseline_seconds";
        /// The p50 and p99 of recent RDMA Reads, or echoes over UDP, on the class's paths.
        CLASS_ROUND_TRIP: Gauge = "railsight_class_round_trip_seconds" with "statistic";
        /// Share of recent probes lost on the class's paths.
        CLASS_LOSS_RATIO: Gauge = "railsight_class_loss_ratio";
    }

    "notifications" with "receiver" {
        /// Notifications that the receiver has taken.
        NOTIFICATIONS_DELIVERED: Counter = "railsight_notifications_delivered_total";
        /// Notifications that were given up: rejected, too old or too many.
        NOTIFICATIONS_DROPPED: Counter = "railsight_notifications_dropped_total";
        /// Notifications that are not delivered yet.
        NOTIFICATIONS_WAITING: Gauge = "railsight_notifications_waiting";
        /// Requests to the receiver that failed.
        NOTIFICATION_FAILURES: Counter = "railsight_notification_failures_total";
        /// Whether the last request to the receiver succeeded. Absent before the first.
        NOTIFICATION_RECEIVER_UP: Gauge = "railsight_notification_receiver_up";
    }

    "switches" with "" {
        /// Whether the switch reports.
        SWITCH_UP: Gauge = "railsight_switch_up" with "switch";
        /// The link's nominal rate.
        SWITCH_RATE: Gauge = "railsight_switch_rate_bytes_per_second"
            with "switch port peer peer_port";
        /// Ports that have no series, because ethernet.max_metric_ports is reached.
        SWITCH_PORTS_LEFT_OUT: Gauge = "railsight_switch_ports_left_out";
    }

    "traffic" with "" {
        /// The traffic of a service or a device, over the window.
        TRAFFIC_RATE: Gauge = "railsight_traffic_bytes_per_second" with "scope name";
        /// Share of ECN-capable packets that have a CE mark.
        TRAFFIC_MARKED_RATIO: Gauge = "railsight_traffic_marked_ratio" with "scope name";
        /// Share of packets dropped.
        TRAFFIC_DROP_RATIO: Gauge = "railsight_traffic_drop_ratio" with "scope name";
        /// Mean delay at the slowest hop.
        TRAFFIC_LATENCY: Gauge = "railsight_traffic_latency_seconds" with "scope name";
        /// From 0 to 100, which is best, for each part: congestion, latency, drops and performance.
        TRAFFIC_SCORE: Gauge = "railsight_traffic_score" with "scope name part";
        /// Datagrams decoded.
        FLOW_DATAGRAMS: Counter = "railsight_flow_datagrams_total" with "exporter export";
        /// Flow records and samples decoded.
        FLOW_RECORDS: Counter = "railsight_flow_records_total" with "exporter export";
        /// Datagrams that never came, by the gaps in sequence numbers.
        FLOW_LOST_DATAGRAMS: Counter = "railsight_flow_lost_datagrams_total" with "exporter export";
        /// What came and could not be used, such as a malformed_datagram or a set_without_template.
        FLOW_REJECTED: Counter = "railsight_flow_rejected_total" with "what";
        /// Flows that a full table let go of.
        FLOW_EVICTED: Counter = "railsight_flow_evicted_total";
    }

    "subnets" with "" {
        /// Time since the subnet was swept.
        IB_SWEEP_AGE: Gauge = "railsight_ib_sweep_age_seconds" with "subnet";
        /// Switches in the subnet.
        IB_SWITCHES: Gauge = "railsight_ib_switches" with "subnet";
        /// Adapters in the subnet.
        IB_ADAPTERS: Gauge = "railsight_ib_adapters" with "subnet";
        /// Cables whose link is up.
        IB_LINKS: Gauge = "railsight_ib_links" with "subnet";
        /// Cables between switches that have gone.
        IB_MISSING_LINKS: Gauge = "railsight_ib_missing_links" with "subnet";
        /// Subnet managers by state: master or standby.
        IB_MANAGERS: Gauge = "railsight_ib_managers" with "subnet state";
        /// Ports that have no series, because infiniband.max_metric_ports is reached.
        IB_PORTS_LEFT_OUT: Gauge = "railsight_ib_ports_left_out";
    }

    "ib-ports" with "subnet guid name port peer peer_port node" {
        /// The link's nominal rate.
        IB_PORT_RATE: Gauge = "railsight_ib_port_rate_bytes_per_second";
        /// Bytes sent.
        IB_PORT_TRANSMIT_BYTES: Counter = "railsight_ib_port_transmit_bytes_total";
        /// Bytes received.
        IB_PORT_RECEIVE_BYTES: Counter = "railsight_ib_port_receive_bytes_total";
        /// Packets sent.
        IB_PORT_TRANSMIT_PACKETS: Counter = "railsight_ib_port_transmit_packets_total";
        /// Packets received.
        IB_PORT_RECEIVE_PACKETS: Counter = "railsight_ib_port_receive_packets_total";
        /// Ticks in which the port had data and no credit to send it.
        IB_PORT_TRANSMIT_WAIT: Counter = "railsight_ib_port_transmit_wait_total";
        /// Each error counter that is not zero, such as symbol_errors or link_downed.
        IB_PORT_ERRORS: Counter = "railsight_ib_port_errors_total" with "counter";
        /// 1 while the counter is full, and so counts no more.
        IB_PORT_COUNTER_SATURATED: Gauge = "railsight_ib_port_counter_saturated" with "counter";
    }

    "slices" with "collective size_bytes mesh ranks rail freshness src_provider src_region \
        src_gpu_model dst_provider dst_region dst_gpu_model src_node? dst_node? \
        transport? tool?" {
        /// NCCL bus bandwidth in gigabytes (10^9 bytes), not gigabits, a second, as nccl-tests
        /// prints it.
        NCCL_BUSBW: Gauge = "fabric_nccl_busbw_gbps";
        /// Microseconds that one NCCL operation takes.
        NCCL_LATENCY: Gauge = "fabric_nccl_latency_us";
        /// One-way RDMA or TCP bandwidth. Not comparable with NCCL's.
        STREAM_RATE: Gauge = "railsight_stream_bytes_per_second";
    }

    "runs" with "" {
        /// When an NCCL run last succeeded.
        NCCL_BENCH_LAST_SUCCESS: Gauge = "fabric_nccl_bench_last_success_timestamp_seconds";
        /// NCCL runs by outcome. A skip is no failure.
        NCCL_BENCH_RUN: Counter = "fabric_nccl_bench_run_total" with "outcome";
        /// When an RDMA or TCP run last succeeded.
        STREAM_LAST_SUCCESS: Gauge = "railsight_stream_last_success_timestamp_seconds";
        /// RDMA and TCP runs by outcome. A skip is no failure.
        STREAM_RUNS: Counter = "railsight_stream_runs_total" with "outcome";
        /// 1 if the family (nccl or stream) has more slices than bandwidth.max_series, and so is
        /// exported per class, without node names.
        BANDWIDTH_PER_CLASS: Gauge = "railsight_bandwidth_per_class" with "family";
    }
}
