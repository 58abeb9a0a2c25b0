//! The subnet manager's families.

families! {
    "sm" with "node" {
        /// Always 1, with the manager's version.
        SM_INFO: Gauge = "railsight_sm_info" with "version";
        /// Always 1, with the routing engine in use.
        SM_ENGINE_INFO: Gauge = "railsight_sm_engine_info" with "engine";
        /// 1 for the state that the manager is in, else 0: not_active, discovering, standby or
        /// master.
        SM_STATE: Gauge = "railsight_sm_state" with "state";
        /// The manager's priority in elections.
        SM_PRIORITY: Gauge = "railsight_sm_priority";
        /// Whether the manager is master, with nothing left to configure.
        SM_SUBNET_UP: Gauge = "railsight_sm_subnet_up";
        /// Switches within reach. Only on a master.
        SM_SWITCHES: Gauge = "railsight_sm_switches";
        /// Adapter ports within reach. Only on a master.
        SM_ADAPTER_PORTS: Gauge = "railsight_sm_adapter_ports";
        /// Links within reach. Only on a master.
        SM_LINKS: Gauge = "railsight_sm_links";
        /// Links that have returned and are not yet used. Only on a master.
        SM_HELD_LINKS: Gauge = "railsight_sm_held_links";
        /// Other managers that stand by. Only on a master.
        SM_STANDBY_MANAGERS: Gauge = "railsight_sm_standby_managers";
        /// Dead nodes, duplicate GUIDs and the like. Only on a master.
        SM_PROBLEMS: Gauge = "railsight_sm_problems";
        /// Time from noticing the last change to SUBNET UP.
        SM_LAST_CONFIGURATION: Gauge = "railsight_sm_last_configuration_seconds";
        /// Whether the latest reload of the partitions failed.
        SM_PARTITIONS_STALE: Gauge = "railsight_sm_partitions_stale";
        /// Whether the latest write of guid2lid failed.
        SM_LID_BOOK_STALE: Gauge = "railsight_sm_lid_book_stale";
        /// SMPs sent.
        SM_SMPS: Counter = "railsight_sm_smps_total";
        /// SMPs that got no answer in time.
        SM_SMP_TIMEOUTS: Counter = "railsight_sm_smp_timeouts_total";
        /// Traps received.
        SM_TRAPS: Counter = "railsight_sm_traps_total";
        /// Light sweeps, which only look for changes.
        SM_LIGHT_SWEEPS: Counter = "railsight_sm_light_sweeps_total";
        /// Times the manager has configured the subnet.
        SM_CONFIGURATIONS: Counter = "railsight_sm_configurations_total";
        /// Entries of forwarding tables that the manager has changed.
        SM_ROUTES_MOVED: Counter = "railsight_sm_routes_moved_total";
        /// SA queries received.
        SM_SA_QUERIES: Counter = "railsight_sm_sa_queries_total";
        /// SA queries that came too fast to be answered.
        SM_SA_DROPPED: Counter = "railsight_sm_sa_dropped_total";
        /// Events that never reached the server.
        SM_DROPPED_EVENTS: Counter = "railsight_sm_dropped_events_total";
    }
}
