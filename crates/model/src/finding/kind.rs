//! The kinds of finding. The table in `docs/findings.md` is generated from these declarations.

use crate::vocabulary;

/// What the manual says of a kind. A finding's own `action` is the cure for its case.
#[derive(Clone, Copy, Debug)]
pub struct KindDescription {
    pub meaning: &'static str,
    pub cure: &'static str,
    pub guides: &'static [Guide],
}

/// A title, and a link from within `docs/`.
type Guide = (&'static str, &'static str);

const BANDWIDTH: Guide = ("bandwidth", "findings.md#bandwidth");
const CAPTURES: Guide = ("captures", "captures.md#findings");
const CONGESTION: Guide = ("congestion", "congestion.md#rates-and-findings");
const DIAG: Guide = ("ib diag", "diagnosis.md#kinds");
const DOCTOR: Guide = ("doctor", "doctor.md#checks");
const FILES: Guide = ("files", "files.md");
const LOCATING: Guide = ("locating", "locating.md#whose-fault");
const PAUSES: Guide = ("pauses", "pauses.md#findings");
const PROBES: Guide = ("probes", "findings.md#probes-and-agents");
const SUBNETS: Guide = ("subnets", "subnets.md#findings");
const TRAFFIC: Guide = ("traffic", "traffic.md#findings");
const TUNING: Guide = ("doctor", "doctor.md#advice-on-thresholds");

/// A kind's doc comment is its meaning. Its guides and its cure follow its word.
macro_rules! kinds {
    ($($(#[doc = $meaning:literal])+ $kind:ident = $word:tt, [$($guide:ident),+], $cure:literal;)+) => {
        vocabulary! {
            /// Later releases add kinds.
            pub enum FindingKind {
                $($(#[doc = $meaning])+ $kind = $word,)+
                #[serde(other)]
                Other = "other",
            }
        }

        impl FindingKind {
            /// `None` for a kind of a later release.
            pub fn description(self) -> Option<KindDescription> {
                match self {
                    $(Self::$kind => Some(KindDescription {
                        meaning: concat!($($meaning),+).trim_start(),
                        cure: $cure,
                        guides: &[$($guide),+],
                    }),)+
                    Self::Other => None,
                }
            }
        }
    };
}

kinds! {
    /// A port is down, unmanaged, gone or has lost its address for 2 s; or is up and has passed
    /// nothing for three reports.
    NicDown = "nic_down", [PROBES, DOCTOR], "Check the cable, the switch port and the driver.";
    /// A NIC's link has gone down 3 times in 10 minutes.
    NicFlapping = "nic_flapping", [PROBES],
        "Clean and reseat the cable, then replace it and its transceivers.";
    /// The paths between a NIC and at least two peers keep losing 0.5% or more.
    NicLossy = "nic_lossy", [PROBES], "Look for CRC errors and drops at both ends of its cable.";
    /// The paths between a NIC and at least two peers are slow.
    NicSlow = "nic_slow", [PROBES],
        "Look for queueing and pause frames, then at its PCIe link and its host's load.";
    /// Paths pass nothing, and no NIC, link or switch explains them.
    PathDown = "path_down", [PROBES], "Check the switches and uplinks that they share.";
    /// Paths lose probes, and no NIC, link or switch explains them.
    PathLossy = "path_lossy", [PROBES], "Check the switches and uplinks that they share.";
    /// Paths are slow, and no NIC, link or switch explains them.
    PathSlow = "path_slow", [PROBES], "Check the switches and uplinks that they share.";
    /// A cable between switches carries no probes, in one direction or both, though nobody reports
    /// it down.
    LinkDown = "link_down", [LOCATING], "Check that cable and its two ports.";
    /// The paths across one cable between switches lose probes, in one direction or both.
    LinkLossy = "link_lossy", [LOCATING],
        "Look for CRC errors and drops at both ends, then clean, reseat or replace it.";
    /// The paths across one cable between switches are slow, in one direction or both.
    LinkSlow = "link_slow", [LOCATING],
        "Look for queueing and pause frames at both ends, and check its speed.";
    /// The paths through one switch, or out of one leaf, pass nothing; or no NIC under a leaf has a
    /// link.
    SwitchDown = "switch_down", [LOCATING, PROBES], "Check the switch's power and its uplinks.";
    /// The paths through one switch, or out of one leaf, lose probes.
    SwitchLossy = "switch_lossy", [LOCATING],
        "Route around it, then read its drop counters and its log.";
    /// The paths through one switch, or out of one leaf, are slow.
    SwitchSlow = "switch_slow", [LOCATING],
        "Look at its buffers, and for pause frames on its ports.";
    /// Some paths through a cable or a switch pass nothing, and the others are well.
    BlackHole = "black_hole", [LOCATING],
        "Look for a dead member of a port bundle, a filter, or bad forwarding entries.";
    /// Paths through one part lose five probes in a row that fill the MTU, and not the small ones.
    LargePacketsLost = "large_packets_lost", [LOCATING],
        "Raise the MTU at both ends to that of the other ports.";
    /// All of a host's NICs are cut, lossy or slow at once, so the cause is in the host.
    HostStalled = "host_stalled", [LOCATING], "Look at its load, its memory and its kernel log.";
    /// For 8 s, paths that have never worked do not answer, or a live agent's probe port does not.
    PeerUnreachable = "peer_unreachable", [PROBES],
        "Check addresses, routes, firewalls and `--advertise`.";
    /// A NIC is on another leaf than two thirds of its group use for that rail.
    HostMiscabled = "host_miscabled", [PROBES], "Move the cables that it names.";
    /// No report has come for 10 s, or for three reports if that is longer.
    AgentSilent = "agent_silent", [PROBES], "Check the host, the agent, and its way to the server.";
    /// An agent lacks a device, a library, permission, locked memory or queue pairs, or shares its
    /// name with another.
    AgentSetup = "agent_setup", [PROBES, DOCTOR], "Apply the cure that it names.";
    /// Since it last did well, a host was below its class's floor with two peers that do well with
    /// others.
    SlowNode = "slow_node", [BANDWIDTH],
        "Check its GPUs, driver and NICs, then run `railsight bench` again.";
    /// A pair was below the floor twice in a row, and neither host is to blame.
    SlowPair = "slow_pair", [BANDWIDTH], "Check the links and switches between the two.";
    /// A pair or a class stays below 80% of its past level.
    BandwidthRegression = "bandwidth_regression", [BANDWIDTH],
        "See what changed then: `railsight events`, drivers, firmware, NCCL, the switches.";
    /// A pair that has been direct is now `hub-relay`.
    RelayFallback = "relay_fallback", [BANDWIDTH],
        "Check the overlay's endpoints, and the NAT and firewall rules for its UDP port.";
    /// NCCL's latest run used sockets between two RDMA hosts of one provider and region.
    NcclSocketFallback = "nccl_socket_fallback", [BANDWIDTH],
        "Read the NET/IB lines of a run with `NCCL_DEBUG=INFO`. Check `NCCL_IB_DISABLE`, \
         `NCCL_IB_HCA` and libibverbs.";
    /// There are runs, and none has succeeded for 36 h.
    BenchStale = "bench_stale", [BANDWIDTH],
        "Check `bandwidth.schedule` and the `reserve` hooks, or whatever posts the samples.";
    /// In the last day three or more runs failed, and 20% of those that were not skipped. Or, since
    /// its last success, a host has failed with two peers that succeed with others.
    BenchFailureRate = "bench_failure_rate", [BANDWIDTH],
        "`railsight bench NODE NODE` shows a run's error. Look at the host that is in all of \
         them, or at the runner's set-up.";
    /// A link is narrower or slower than it should be.
    LinkDegraded = "link_degraded", [DIAG, DOCTOR],
        "See that neither end is held back, then reseat or replace the cable.";
    /// An InfiniBand link is physically up, and an end is not active.
    LinkNotActive = "link_not_active", [DIAG], "See that a subnet manager runs, and read its log.";
    /// A cable between InfiniBand switches was there, and is not.
    LinkMissing = "link_missing", [SUBNETS],
        "Reseat or replace it. If it is gone on purpose, run `railsight subnet accept`.";
    /// An InfiniBand switch has gone, with all its cables.
    SwitchMissing = "switch_missing", [SUBNETS],
        "Check its power and its cables. If it is gone on purpose, run `railsight subnet accept`.";
    /// An InfiniBand link keeps going down.
    LinkFlapping = "link_flapping", [SUBNETS],
        "Reseat or replace the cable, and disable its port until then.";
    /// An InfiniBand port receives damaged symbols.
    SymbolErrors = "symbol_errors", [DIAG],
        "Clean and reseat the cable at both ends, then replace it.";
    /// An InfiniBand link fails, retrains, or receives damaged packets.
    LinkErrors = "link_errors", [DIAG], "Clean and reseat the cable at both ends, then replace it.";
    /// A port drops packets.
    PacketDiscards = "packet_discards", [DIAG],
        "Look for a stall or a smaller MTU at the far end. On Ethernet, check PFC and ECN.";
    /// An InfiniBand counter is stuck at its top, and hides new errors.
    CounterSaturated = "counter_saturated", [DIAG],
        "Clear it with `perfquery -R LID PORT`, and see whether it rises.";
    /// An InfiniBand port has data to send, and waits for credit.
    Congestion = "congestion", [DIAG],
        "Look for a degraded link beyond it, or at the PCIe link and load of the host that it \
         waits for.";
    /// An InfiniBand link is up, and its far end is silent or talks nonsense.
    NodeUnresponsive = "node_unresponsive", [DIAG],
        "Restart the switch, or the host's driver, at the far end.";
    /// Nodes are alive, and refuse the management key.
    AccessDenied = "access_denied", [DIAG], "Give the subnet manager's M_Key.";
    /// Two nodes or ports have one GUID.
    DuplicateGuid = "duplicate_guid", [DIAG],
        "Unplug all but one, and give each a GUID of its own.";
    /// Two nodes have one description.
    DuplicateDescription = "duplicate_description", [DIAG],
        "Give each its own, in `node_desc` or a node name map.";
    /// Two ports have one LID, or a cabled port has none.
    BadLid = "bad_lid", [DIAG],
        "Have the subnet manager sweep. Then read its log, and look for a second master.";
    /// No subnet manager answers as master.
    NoMasterSm = "no_master_sm", [DIAG],
        "Start one: `railsight sm`, OpenSM, or that of a managed switch.";
    /// The master is the only subnet manager.
    NoStandbySm = "no_standby_sm", [DIAG],
        "Run a second on another host, with the same settings and a lower priority.";
    /// Two managers answer as master, or ports disagree on which is.
    TwoMasterSms = "two_master_sms", [DIAG], "Stop all but one, and compare their `sm_key`.";
    /// A standby's priority equals or exceeds the master's.
    SmPriority = "sm_priority", [DIAG],
        "Give the one that you prefer a higher `sm_priority`, and compare their `sm_key`.";
    /// A port says that it runs a manager, which does not answer.
    SmUnresponsive = "sm_unresponsive", [DIAG], "Restart that manager.";
    /// The forwarding tables do not deliver between some adapters.
    Unreachable = "unreachable", [DIAG], "Have the subnet manager sweep and reroute.";
    /// The routes can deadlock.
    CreditLoop = "credit_loop", [DIAG],
        "Route with `ftree` or `updn`, unless the engine breaks loops with virtual lanes.";
    /// Some links carry many more routes than they need to.
    RoutesUnbalanced = "routes_unbalanced", [DIAG],
        "See which engine is in effect: OpenSM may have fallen back to `minhop`.";
    /// Partitions do not isolate or connect as they seem to.
    PartitionMistake = "partition_mistake", [DIAG, FILES],
        "Correct the rule that it names, and have the master read the file again.";
    /// An option of `opensm.conf` is wrong or has no effect; or a RoCE port has only link-local
    /// addresses.
    ConfigMistake = "config_mistake", [FILES, DOCTOR], "Change the setting that it names.";
    /// The subnet differs from the `--baseline`.
    TopologyChanged = "topology_changed", [DIAG],
        "Check the nodes and cables that it names against the plan.";
    /// An InfiniBand adapter is on the leaf of another rail.
    RailMiscabled = "rail_miscabled", [DIAG], "Move the cable to the leaf of its rail.";
    /// A subnet's sweeps have stopped.
    SubnetUnwatched = "subnet_unwatched", [SUBNETS], "Run an agent as root on one of its hosts.";
    /// More is sent to one port than it carries, so its switch pauses the senders, or drops.
    Incast = "incast", [PAUSES],
        "Have ECN mark below XOFF there, or have fewer hosts send at once.";
    /// A host pauses its switch, and takes data in between.
    SlowReceiver = "slow_receiver", [PAUSES],
        "Run `railsight doctor` on it, and look at PCIe, the IOMMU and NUMA placement.";
    /// A host pauses its switch without end.
    HostStorm = "host_storm", [PAUSES, CAPTURES],
        "Drain it and reset its NIC, or shut its switch port. Turn storm prevention on.";
    /// Paused links form a ring that moves nothing.
    PfcDeadlock = "pfc_deadlock", [PAUSES],
        "Shut and reopen the port that it names. Then find the route that turns back up.";
    /// There are pauses whose root is beyond what is watched.
    Paused = "paused", [PAUSES, CAPTURES],
        "Read the counters of the device that sends them, or have it watched.";
    /// A PFC watchdog shut a queue down, and no root explains that.
    WatchdogFired = "watchdog_fired", [PAUSES],
        "Read the logs of both ends for a stall that has passed.";
    /// Flows compete for one link, while others of equal cost have room.
    EcmpImbalance = "ecmp_imbalance", [PAUSES],
        "Check that the switch has routes over all of them, and hashes on the UDP source port.";
    /// Frames arrive damaged.
    CrcErrors = "crc_errors", [DOCTOR, CAPTURES],
        "Clean and reseat both ends of the cable, then replace it.";
    /// FEC fails to correct what arrives, or has little margin left.
    FecErrors = "fec_errors", [DOCTOR], "Clean and reseat both ends of the cable, then replace it.";
    /// A port puts RoCE in another priority than its network does.
    TrustMismatch = "trust_mismatch", [DOCTOR],
        "Trust the same field everywhere, and map RoCE's DSCP to its priority.";
    /// PFC is off for RoCE's priority, where it is needed.
    PfcOff = "pfc_off", [DOCTOR], "Turn it on at both ends of the cable.";
    /// Ports disagree on which priorities have PFC.
    PfcMismatch = "pfc_mismatch", [DOCTOR, CAPTURES],
        "Have it on the same priorities at both ends.";
    /// ECN is off for RoCE's priority.
    EcnOff = "ecn_off", [DOCTOR], "Turn it on.";
    /// RoCE's share of a link differs from that on like ports, or is 0%.
    EtsMismatch = "ets_mismatch", [DOCTOR], "Give it the share that the others have.";
    /// A port is willing and its peers are not, or the reverse; or no far end gives a willing port
    /// its settings.
    DcbxMismatch = "dcbx_mismatch", [DOCTOR], "Set DCBX as on its peers.";
    /// A host's MTU differs from its peers', or a switch's is below the hosts'.
    MtuMismatch = "mtu_mismatch", [DOCTOR], "Set the MTU that it names.";
    /// A port has only RoCE v1, or connects with it.
    GidMismatch = "gid_mismatch", [DOCTOR], "Enable RoCE v2, or fit a card that has it.";
    /// A marking threshold is at or above XOFF, or WRED's two are reversed.
    EcnThreshold = "ecn_threshold", [DOCTOR], "Put them in order, and below XOFF.";
    /// XON is not below XOFF.
    PfcThreshold = "pfc_threshold", [DOCTOR], "Lower XON.";
    /// A lossless class has too little buffer for what arrives after a pause.
    HeadroomShort = "headroom_short", [DOCTOR], "Raise its headroom to the figure that it names.";
    /// PFC is on, and a switch's watchdog or a NIC's storm prevention is off.
    WatchdogOff = "watchdog_off", [DOCTOR], "Turn it on.";
    /// A port uses RoCE v1, which no router forwards, and has a route through a gateway.
    RoceV1Routed = "roce_v1_routed", [DOCTOR], "Use RoCE v2.";
    /// A NIC's PCIe link is narrower or slower than the card.
    PcieDegraded = "pcie_degraded", [DOCTOR],
        "Reseat the card, or move it to a slot with its full width and speed.";
    /// A card's firmware differs from that of most like it.
    FirmwareMismatch = "firmware_mismatch", [DOCTOR], "Flash the version that the others have.";
    /// A queue marks too late or too early for its load.
    TuningAdvice = "tuning_advice", [TUNING],
        "Move its thresholds one step as advised, and look again.";
    /// A switch has stopped reporting.
    SwitchSilent = "switch_silent", [CONGESTION],
        "Mend the cause that it names. `railsight switch show` tries the connection.";
    /// Flow records show drops, latency or marks past a threshold, or far above their baseline.
    TrafficAnomaly = "traffic_anomaly", [TRAFFIC],
        "Check the place that it names: its cable, its MTU, its routes, or ECN and PFC.";
    /// One of those figures rises steadily, and will soon cross its threshold.
    TrafficTrend = "traffic_trend", [TRAFFIC], "Check the place that it names before then.";
    /// A connection sends packets again.
    Retransmissions = "retransmissions", [CAPTURES],
        "Look for drops and CRC errors along its path.";
    /// A connection was rejected, or ended in an error.
    ConnectionFailed = "connection_failed", [CAPTURES],
        "Check that the peer is up, and read the applications' logs at both ends.";
    /// A host received marked packets, and sent no congestion notification.
    CnpMissing = "cnp_missing", [CAPTURES],
        "Run `railsight doctor` on it to see whether ECN is on.";
    /// A file is cut off, or some of its lines make no sense.
    FileIncomplete = "file_incomplete", [FILES],
        "Run the tool again, and send its whole output to a file.";
    /// The run that a file records failed, or the file is cut off.
    RunFailed = "run_failed", [FILES],
        "Run it again with `NCCL_DEBUG=WARN`. For perftest, read the other end's output too.";
    /// The run in a file had one rank, and so says nothing about a fabric.
    SingleRank = "single_rank", [FILES],
        "Build nccl-tests with `MPI=1`, and start it with that MPI's launcher.";
    /// In a file, bandwidth falls as messages grow.
    BandwidthCollapse = "bandwidth_collapse", [FILES],
        "Run it again, and watch the NICs and switches on its path for drops.";
}

impl FindingKind {
    /// Loss is milder than a cut, and delay than loss. A cut that is just mended looks like a black hole.
    pub fn is_milder_than(self, other: Self) -> bool {
        let mildness = |kind| match kind {
            Self::NicSlow | Self::PathSlow | Self::LinkSlow | Self::SwitchSlow => 2,
            Self::NicLossy | Self::PathLossy | Self::LinkLossy | Self::SwitchLossy => 1,
            Self::BlackHole => 1,
            _ => 0,
        };
        mildness(self) > mildness(other)
    }
}
