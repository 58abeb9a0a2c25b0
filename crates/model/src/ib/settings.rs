//! What an operator can ask of a subnet manager.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::{Lmc, Qos};
use crate::{Guid, ParseError, vocabulary};

vocabulary! {
    #[derive(Default)]
    pub enum Engine {
        /// The best engine that makes no credit loop.
        #[default]
        Auto = "auto",
        Ftree = "ftree",
        Updn = "updn",
        Minhop = "minhop",
    }
}

vocabulary! {
    /// In the order of SMInfo's codes.
    pub enum SmState {
        NotActive = "not_active",
        Discovering = "discovering",
        Standby = "standby",
        Master = "master",
    }
}

/// A manager's claim to be master, 0 to 15. Among equals the lower GUID wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(u8);

impl Priority {
    pub fn new(priority: u8) -> Option<Self> {
        (priority <= 15).then_some(Self(priority))
    }

    pub fn get(self) -> u8 {
        self.0
    }
}

impl FromStr for Priority {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let priority = text.parse().ok().and_then(Self::new);
        priority.ok_or_else(|| ParseError::new(text, "a priority from 0 to 15"))
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An M_Key, SM_Key or SA_Key. It has no `Display`, so that it stays out of logs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key(pub u64);

impl Key {
    pub const NONE: Self = Self(0);
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::NONE { "no key" } else { "a key" })
    }
}

/// A time of 4.096 µs × 2^n, with n from 0 to 31. In a switch, 20 and over mean for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lifetime(pub u8);

/// Where a field's name differs from its option in `opensm.conf`, its comment gives the option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SmSettings {
    /// `sm_priority`. Without one, a manager never displaces or stands by for another.
    pub priority: Option<Priority>,
    pub m_key: Key,
    /// In seconds; 0 for ever.
    pub m_key_lease_period: u16,
    pub m_key_protection_level: u8,
    pub sm_key: Key,
    pub sa_key: Key,
    pub subnet_prefix: u64,
    pub lmc: Lmc,
    /// `lmc_esp0`: enhanced management ports have the LMC too.
    pub lmc_on_switches: bool,
    pub sm_sl: u8,

    /// `packet_life_time`
    pub switch_lifetime: Lifetime,
    pub head_of_queue_lifetime: Lifetime,
    /// For switch ports that face an adapter or a router.
    pub leaf_head_of_queue_lifetime: Lifetime,
    pub vl_stall_count: u8,
    pub leaf_vl_stall_count: u8,
    pub subnet_timeout: Lifetime,
    pub local_phy_errors_threshold: u8,
    pub overrun_errors_threshold: u8,
    /// As PortInfo has it: 1 to 5 for 1, 2, 4, 8 and 15 data lanes.
    pub max_op_vls: u8,
    /// `qos` and the `qos_*` options.
    pub qos: Option<Qos>,

    /// `part_enforce`, `no_partition_enforcement`
    pub enforce_inbound: bool,
    pub enforce_outbound: bool,
    pub allow_both_pkeys: bool,

    /// `routing_engine`
    pub engine: Engine,
    /// The switches in `root_guid_file`.
    pub roots: Vec<Guid>,

    /// Between light sweeps; `None` leaves it all to traps.
    pub sweep_interval: Option<Duration>,
    /// How long a link between switches must stay up after its return. Each flap doubles it.
    pub hold_down: Duration,
    /// `sminfo_polling_timeout` × `polling_retry_number`: how long a master that is still running
    /// may keep silent.
    pub master_patience: Duration,
    /// `no_clients_rereg`, inverted.
    pub client_reregister: bool,

    /// `max_wire_smps`, here counted for each node.
    pub smps_per_node: u8,
    pub transaction_timeout: Duration,
    pub transaction_retries: u8,
}

impl Default for SmSettings {
    /// What is written to the fabric is what OpenSM writes by default, so that either can follow the other.
    fn default() -> Self {
        Self {
            priority: None,
            m_key: Key::NONE,
            m_key_lease_period: 0,
            m_key_protection_level: 0,
            sm_key: Key(1),
            sa_key: Key(1),
            subnet_prefix: 0xfe80 << 48,
            lmc: Lmc::ZERO,
            lmc_on_switches: false,
            sm_sl: 0,
            switch_lifetime: Lifetime(18),
            head_of_queue_lifetime: Lifetime(18),
            leaf_head_of_queue_lifetime: Lifetime(16),
            vl_stall_count: 7,
            leaf_vl_stall_count: 7,
            subnet_timeout: Lifetime(18),
            local_phy_errors_threshold: 8,
            overrun_errors_threshold: 8,
            max_op_vls: 5,
            qos: None,
            enforce_inbound: true,
            enforce_outbound: true,
            allow_both_pkeys: false,
            engine: Engine::Auto,
            roots: Vec::new(),
            sweep_interval: Some(Duration::from_secs(10)),
            hold_down: Duration::from_secs(5),
            master_patience: Duration::from_secs(15),
            client_reregister: true,
            smps_per_node: 4,
            transaction_timeout: Duration::from_millis(200),
            transaction_retries: 3,
        }
    }
}
