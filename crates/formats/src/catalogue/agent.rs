//! An agent's families.

families! {
    "paths" with "source_node source_nic target_node target_nic flow_label transport network \
        latency_type" {
        /// Always 1. The state of the path's latest round (ok, failed or isolated), and how it was
        /// timed.
        PATH_INFO: Gauge = "railsight_path_info" with "state error_msg timing";
        /// Whole round trips of answered probes.
        PROBE_ROUND_TRIP: Histogram = "railsight_probe_round_trip_seconds" with "operation";
        /// Round trips of the last 30 to 60 rounds: their p50, p99 and max.
        PATH_ROUND_TRIP: Gauge = "railsight_path_round_trip_seconds" with "operation statistic";
        /// Share of probes lost in the last 60 rounds.
        PATH_LOSS_RATIO: Gauge = "railsight_path_loss_ratio";
        /// Probes sent.
        PROBES_SENT: Counter = "railsight_probes_sent_total";
        /// Probes not answered in time. None is ever resent. A round that finds no route counts as
        /// one.
        PROBES_LOST: Counter = "railsight_probes_lost_total";
        /// Rounds that met a failure, by its cause.
        PROBE_FAILURES: Counter = "railsight_probe_failures_total" with "error_msg";
    }

    "unifabric" with "source_node source_rdma_device source_ifname source_ip source_group \
        target_node target_rdma_device target_ifname target_ip target_group \
        latency_type test_strategy operation state error_msg" {
        /// Mean RDMA latency of the latest round in microseconds, as perftest gives it: half a
        /// round trip for write, a whole one for read. 0 when failed.
        UNIFABRIC_RDMA_LATENCY: Gauge = "unifabric_rdma_latency_us";
        /// A copy of unifabric_rdma_latency_us, as Unifabric's guide spells it. Only with
        /// --unifaric-alias.
        UNIFARIC_RDMA_LATENCY: Gauge = "unifaric_rdma_latency_us";
    }

    "agents" with "node" {
        /// Always 1, for each probed NIC.
        NIC_INFO: Gauge = "railsight_nic_info"
            with "nic interface technology network firmware switch";
        /// Whether the port is active.
        NIC_UP: Gauge = "railsight_nic_up" with "nic";
        /// Times the link has gone down.
        NIC_LINK_DOWNS: Counter = "railsight_nic_link_downs_total" with "nic";
        /// How long ago the ports' counters were read. It grows while a NIC hangs.
        NIC_READING_AGE: Gauge = "railsight_nic_reading_age_seconds";
        /// A counter as its driver names and gives it, wraps and all.
        NIC_RAW: Counter = "railsight_nic_raw_total" with "nic interface source counter";
        /// Always 1, with the agent's version.
        AGENT_INFO: Gauge = "railsight_agent_info" with "version";
        /// Faults in the agent's set-up. Its log and its finding give the cures.
        AGENT_PROBLEMS: Gauge = "railsight_agent_problems";
        /// Queue pairs held, for probing and for answering.
        AGENT_QUEUE_PAIRS: Gauge = "railsight_agent_queue_pairs";
        /// Connections and datagrams turned away from the probe port.
        AGENT_REJECTED: Counter = "railsight_agent_rejected_total" with "reason";
        /// Whether the last exchange with the server worked.
        AGENT_SERVER_UP: Gauge = "railsight_agent_server_up";
        /// The number of the last report that the server has stored.
        AGENT_ACKNOWLEDGED_SEQUENCE: Gauge = "railsight_agent_acknowledged_sequence";
        /// Reports that wait for the server.
        AGENT_BUFFERED_REPORTS: Gauge = "railsight_agent_buffered_reports";
        /// Reports lost to a full buffer.
        AGENT_DROPPED_REPORTS: Counter = "railsight_agent_dropped_reports_total";
    }
}
