//! Problems: what is wrong, how we know, and what to do.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Bandwidth, Failure, Micros, ParseError, Subject, vocabulary};

vocabulary! {
    pub enum Severity {
        Info = "info",
        Warning = "warning",
        Critical = "critical",
    }
}

vocabulary! {
    /// Later releases add kinds.
    pub enum FindingKind {
        NicDown = "nic_down",
        NicFlapping = "nic_flapping",
        NicLossy = "nic_lossy",
        NicSlow = "nic_slow",
        PathDown = "path_down",
        PathLossy = "path_lossy",
        PathSlow = "path_slow",
        /// A cable between switches carries no probes, though nobody reports it down.
        LinkDown = "link_down",
        LinkLossy = "link_lossy",
        LinkSlow = "link_slow",
        SwitchDown = "switch_down",
        SwitchLossy = "switch_lossy",
        SwitchSlow = "switch_slow",
        /// A switch or a cable drops every packet of some flows, and none of the others.
        BlackHole = "black_hole",
        /// Small packets pass, and those that fill the MTU do not.
        LargePacketsLost = "large_packets_lost",
        /// All of a host's NICs are slow or lossy at once, so the cause is in the host.
        HostStalled = "host_stalled",
        PeerUnreachable = "peer_unreachable",
        HostMiscabled = "host_miscabled",
        AgentSilent = "agent_silent",
        AgentSetup = "agent_setup",
        SlowNode = "slow_node",
        SlowPair = "slow_pair",
        BandwidthRegression = "bandwidth_regression",
        RelayFallback = "relay_fallback",
        NcclSocketFallback = "nccl_socket_fallback",
        BenchStale = "bench_stale",
        BenchFailureRate = "bench_failure_rate",
        LinkDegraded = "link_degraded",
        LinkNotActive = "link_not_active",
        /// A cable between switches was there, and is not.
        LinkMissing = "link_missing",
        SwitchMissing = "switch_missing",
        LinkFlapping = "link_flapping",
        SymbolErrors = "symbol_errors",
        LinkErrors = "link_errors",
        PacketDiscards = "packet_discards",
        CounterSaturated = "counter_saturated",
        Congestion = "congestion",
        NodeUnresponsive = "node_unresponsive",
        AccessDenied = "access_denied",
        DuplicateGuid = "duplicate_guid",
        DuplicateDescription = "duplicate_description",
        BadLid = "bad_lid",
        NoMasterSm = "no_master_sm",
        NoStandbySm = "no_standby_sm",
        TwoMasterSms = "two_master_sms",
        SmPriority = "sm_priority",
        SmUnresponsive = "sm_unresponsive",
        Unreachable = "unreachable",
        CreditLoop = "credit_loop",
        RoutesUnbalanced = "routes_unbalanced",
        PartitionMistake = "partition_mistake",
        ConfigMistake = "config_mistake",
        TopologyChanged = "topology_changed",
        RailMiscabled = "rail_miscabled",
        SubnetUnwatched = "subnet_unwatched",
        Incast = "incast",
        SlowReceiver = "slow_receiver",
        HostStorm = "host_storm",
        PfcDeadlock = "pfc_deadlock",
        /// Pauses whose root is beyond what is watched.
        Paused = "paused",
        WatchdogFired = "watchdog_fired",
        EcmpImbalance = "ecmp_imbalance",
        CrcErrors = "crc_errors",
        FecErrors = "fec_errors",
        TrustMismatch = "trust_mismatch",
        PfcOff = "pfc_off",
        PfcMismatch = "pfc_mismatch",
        EcnOff = "ecn_off",
        EtsMismatch = "ets_mismatch",
        DcbxMismatch = "dcbx_mismatch",
        MtuMismatch = "mtu_mismatch",
        GidMismatch = "gid_mismatch",
        EcnThreshold = "ecn_threshold",
        PfcThreshold = "pfc_threshold",
        HeadroomShort = "headroom_short",
        WatchdogOff = "watchdog_off",
        RoceV1Routed = "roce_v1_routed",
        PcieDegraded = "pcie_degraded",
        FirmwareMismatch = "firmware_mismatch",
        TuningAdvice = "tuning_advice",
        SwitchSilent = "switch_silent",
        TrafficAnomaly = "traffic_anomaly",
        TrafficTrend = "traffic_trend",
        Retransmissions = "retransmissions",
        ConnectionFailed = "connection_failed",
        CnpMissing = "cnp_missing",
        /// Of a file: it is cut off, or some of its lines make no sense.
        FileIncomplete = "file_incomplete",
        /// Of a file: the run that it records failed, or the file is cut off.
        RunFailed = "run_failed",
        /// Of a file: the run had one rank, and so says nothing about a fabric.
        SingleRank = "single_rank",
        /// Of a file: bandwidth falls as messages grow.
        BandwidthCollapse = "bandwidth_collapse",
        #[serde(other)]
        Other = "other",
    }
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

vocabulary! {
    pub enum FindingState {
        Open = "open",
        /// Still wrong, but an operator asked not to be told.
        Silenced = "silenced",
        Resolved = "resolved",
    }
}

/// Counts up from 1, so that it is quick to type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FindingId(pub u32);

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("F{}", self.0))
    }
}

impl FromStr for FindingId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let digits = text.strip_prefix(['F', 'f']).unwrap_or(text);
        digits.parse().map(Self).map_err(|_| ParseError::new(text, "a finding id such as F12"))
    }
}

crate::serde_as_text!(FindingId);

/// One fact behind a finding: a sentence, and the figures in it for programs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round_trip_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busbw_gb_per_s: Option<Bandwidth>,
    /// What `busbw_gb_per_s` was held against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_gb_per_s: Option<Bandwidth>,
    /// From 0 to 1: how likely `suspect` is the cause, or without one, the finding's own subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// Another cause that the probes cannot tell from the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspect: Option<Box<Subject>>,
}

impl From<String> for Evidence {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// What a check concludes at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    #[schema(value_type = String, example = "nic_slow")]
    pub kind: FindingKind,
    pub severity: Severity,
    pub subject: Subject,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    /// What to do next.
    pub action: String,
}

/// Somebody has said that they are on it. The finding stays as much of an alarm as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Acknowledgement {
    pub at: Timestamp,
    /// Who, or which ticket.
    pub note: Option<String>,
}

/// A diagnosis that held for long enough to be told. It opens, persists and resolves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub id: FindingId,
    pub state: FindingState,
    pub opened_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silenced_until: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acknowledged: Option<Acknowledgement>,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

impl Finding {
    /// Whether somebody should act on it now.
    pub fn is_alarm(&self) -> bool {
        self.state == FindingState::Open && self.diagnosis.severity >= Severity::Warning
    }
}
