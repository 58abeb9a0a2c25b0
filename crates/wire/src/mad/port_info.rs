//! PortInfo (IBA 14.2.5.6).

use railsight_model::Lid;
use railsight_model::ib::{Ceiling, Lmc, Mtu, PortNumber};
use railsight_model::ib::{Key, LidRange, Lifetime, LinkRate, LinkSpeed, LinkWidth};

use super::layout::attribute;
use super::message::code;

code!(PortState(u8) {
    UNCHANGED = 0,
    DOWN = 1,
    /// The link is up and carries only SMPs.
    INITIALIZE = 2,
    ARMED = 3,
    ACTIVE = 4,
});

code!(PhysicalState(u8) {
    UNCHANGED = 0,
    POLLING = 2,
    DISABLED = 3,
    LINK_UP = 5,
});

code!(
    /// A switch's are those of its management port.
    Capabilities(u32) {
        IS_SM = 0x0000_0002,
        SL_MAPPING = 0x0000_0040,
        PKEYS_SURVIVE_RESET = 0x0000_0100,
        SM_DISABLED = 0x0000_0400,
        EXTENDED_SPEEDS = 0x0000_4000,
        SECOND_MASK = 0x0000_8000,
        CLIENT_REREGISTER = 0x0200_0000,
        MULTICAST_TOP = 0x4000_0000,
    }
);

impl Capabilities {
    pub fn has(self, capability: Self) -> bool {
        self.0 & capability.0 == capability.0
    }
}

attribute! {
    pub struct PortInfo[64] {
        m_key, set_m_key: Key = 0, 64;
        subnet_prefix, set_subnet_prefix: u64 = 64, 64;
        lid, set_lid: Lid = 128, 16;
        master_lid, set_master_lid: Lid = 144, 16;
        capabilities, set_capabilities: Capabilities = 160, 32;
        m_key_lease_period, set_m_key_lease_period: u16 = 208, 16;
        /// The port by which the SMP came in, which need not be the one described.
        local_port, set_local_port: PortNumber = 224, 8;
        widths_enabled, set_widths_enabled: u8 = 232, 8;
        widths_supported, set_widths_supported: u8 = 240, 8;
        width_active, set_width_active: u8 = 248, 8;
        speeds_supported, set_speeds_supported: u8 = 256, 4;
        state, set_state: PortState = 260, 4;
        physical_state, set_physical_state: PhysicalState = 264, 4;
        link_down_default, set_link_down_default: u8 = 268, 4;
        m_key_protection, set_m_key_protection: u8 = 272, 2;
        lmc, set_lmc: u8 = 277, 3;
        speed_active, set_speed_active: u8 = 280, 4;
        speeds_enabled, set_speeds_enabled: u8 = 284, 4;
        neighbour_mtu, set_neighbour_mtu: u8 = 288, 4;
        master_sl, set_master_sl: u8 = 292, 4;
        /// 1 to 5 for 1, 2, 4, 8 and 15 data lanes.
        vl_cap, set_vl_cap: u8 = 296, 4;
        vl_high_limit, set_vl_high_limit: u8 = 304, 8;
        arbitration_high_cap, set_arbitration_high_cap: u8 = 312, 8;
        arbitration_low_cap, set_arbitration_low_cap: u8 = 320, 8;
        mtu_cap, set_mtu_cap: u8 = 332, 4;
        vl_stall_count, set_vl_stall_count: u8 = 336, 3;
        head_of_queue_lifetime, set_head_of_queue_lifetime: Lifetime = 339, 5;
        /// Coded like [`Self::vl_cap`].
        operational_vls, set_operational_vls: u8 = 344, 4;
        enforces_inbound, set_enforces_inbound: bool = 348, 1;
        enforces_outbound, set_enforces_outbound: bool = 349, 1;
        m_key_violations, set_m_key_violations: u16 = 352, 16;
        client_reregister, set_client_reregister: bool = 408, 1;
        subnet_timeout, set_subnet_timeout: Lifetime = 411, 5;
        local_phy_errors, set_local_phy_errors: u8 = 424, 4;
        overrun_errors, set_overrun_errors: u8 = 428, 4;
        /// The active, supported and enabled speeds from XDR on.
        second_extended_speeds, set_second_extended_speeds: u8 = 448, 8;
        second_capabilities, set_second_capabilities: u16 = 480, 16;
        extended_speed_active, set_extended_speed_active: u8 = 496, 4;
        extended_speeds_supported, set_extended_speeds_supported: u8 = 500, 4;
        extended_speeds_enabled, set_extended_speeds_enabled: u8 = 507, 5;
    }
}

impl PortInfo {
    /// In the modifier of a Set: the manager knows the speeds from FDR on, so the port may use them.
    pub const KNOWS_EXTENDED_SPEEDS: u32 = 1 << 31;

    pub fn lids(&self) -> Option<LidRange> {
        LidRange::new(self.lid(), Lmc::new(self.lmc())?)
    }

    pub fn is_up(&self) -> bool {
        self.state() > PortState::DOWN
    }

    pub fn largest_mtu(&self) -> Mtu {
        Mtu::new(self.mtu_cap()).unwrap_or(Mtu::SMALLEST)
    }

    /// The number of data lanes that a value of [`Self::vl_cap`] stands for.
    pub fn lanes(code: u8) -> u8 {
        [1, 2, 4, 8, 15][usize::from(code.clamp(1, 5) - 1)]
    }

    /// `end_port` is the switch's management port, or else this port again.
    ///
    /// FDR10 is a vendor's extension, and shows as QDR.
    pub fn rate(&self, end_port: &Self) -> Option<LinkRate> {
        const HAS_XDR: u16 = 0b11 << 11;
        let capabilities = end_port.capabilities();
        let is_xdr = capabilities.has(Capabilities::SECOND_MASK)
            && end_port.second_capabilities() & HAS_XDR == HAS_XDR
            && self.second_extended_speeds() >> 5 & 0b11 == 1;
        let extended = Some(self.extended_speed_active())
            .filter(|&speed| speed != 0 && capabilities.has(Capabilities::EXTENDED_SPEEDS));
        let speed = match (extended, self.speed_active()) {
            _ if is_xdr => LinkSpeed::Xdr,
            (Some(1), _) => LinkSpeed::Fdr,
            (Some(2), _) => LinkSpeed::Edr,
            (Some(4), _) => LinkSpeed::Hdr,
            (Some(8), _) => LinkSpeed::Ndr,
            (None, 1) => LinkSpeed::Sdr,
            (None, 2) => LinkSpeed::Ddr,
            (None, 4) => LinkSpeed::Qdr,
            _ => return None,
        };
        let width = match self.width_active() {
            1 => LinkWidth::X1,
            2 => LinkWidth::X4,
            4 => LinkWidth::X8,
            8 => LinkWidth::X12,
            16 => LinkWidth::X2,
            _ => return None,
        };
        Some(LinkRate { width, speed })
    }

    /// The most that the port can do. `end_port` is as for [`Self::rate`].
    pub fn supported(&self, end_port: &Self) -> Option<Ceiling> {
        let (speeds, extended) = (self.speeds_supported(), self.extended_speeds_supported());
        self.ceiling(end_port, self.widths_supported(), speeds, extended)
    }

    /// The most that the port is allowed to do.
    pub fn enabled(&self, end_port: &Self) -> Option<Ceiling> {
        const NO_EXTENDED_SPEED: u8 = 30;
        let extended = match self.extended_speeds_enabled() {
            NO_EXTENDED_SPEED => 0,
            mask => mask & self.extended_speeds_supported(),
        };
        let widths = self.widths_enabled() & self.widths_supported();
        self.ceiling(end_port, widths, self.speeds_enabled() & self.speeds_supported(), extended)
    }

    /// XDR counts only where it is active.
    fn ceiling(&self, end_port: &Self, widths: u8, speeds: u8, extended: u8) -> Option<Ceiling> {
        use LinkSpeed::{Ddr, Edr, Fdr, Hdr, Ndr, Qdr, Sdr, Xdr};
        use LinkWidth::{X1, X2, X4, X8, X12};
        let has_extended = end_port.capabilities().has(Capabilities::EXTENDED_SPEEDS);
        let mask = speeds & 0b111 | if has_extended { extended << 3 } else { 0 };
        let fastest = *[Sdr, Ddr, Qdr, Fdr, Edr, Hdr, Ndr].get(mask.checked_ilog2()? as usize)?;
        let is_xdr = self.rate(end_port).is_some_and(|rate| rate.speed == Xdr);
        let bits = [(1, X1), (16, X2), (2, X4), (4, X8), (8, X12)];
        (widths != 0).then(|| Ceiling {
            widths: bits.map(|(bit, width)| (widths & bit != 0).then_some(width)),
            speed: if is_xdr { Xdr } else { fastest },
        })
    }

    /// A Set that changes nothing: the fields in which zero means "as it is" are zero.
    pub fn unchanged(&self) -> Self {
        let mut set = *self;
        set.set_state(PortState::UNCHANGED).set_physical_state(PhysicalState::UNCHANGED);
        set.set_link_down_default(0).set_widths_enabled(0).set_speeds_enabled(0);
        set.set_extended_speeds_enabled(0).set_second_extended_speeds(0);
        set.set_client_reregister(false);
        set
    }
}
