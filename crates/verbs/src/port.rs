//! What connecting needs to know about a port.

use std::ffi::c_uint;

use crate::sys::*;

/// A path MTU: a power of two from 256 to 4096 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mtu(c_uint);

impl Mtu {
    pub fn from_bytes(bytes: u32) -> Option<Self> {
        (IBV_MTU_256..=IBV_MTU_4096).map(Self).find(|mtu| mtu.bytes() == bytes)
    }

    pub fn bytes(self) -> u32 {
        256 << (self.0 - IBV_MTU_256)
    }

    pub(crate) fn code(self) -> c_uint {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortStatus {
    pub active: bool,
    pub lid: u16,
    pub mtu: Mtu,
    /// Every packet needs a [`GlobalRoute`](crate::GlobalRoute): so on RoCE, and on some InfiniBand
    /// virtual functions.
    pub requires_grh: bool,
}

impl PortStatus {
    pub(crate) fn new(port: &ibv_port_attr) -> Self {
        Self {
            active: port.state == IBV_PORT_ACTIVE,
            lid: port.lid,
            // A port that is down may report none.
            mtu: Mtu(port.active_mtu.clamp(IBV_MTU_256, IBV_MTU_4096)),
            requires_grh: port.flags & IBV_QPF_GRH_REQUIRED != 0
                || port.link_layer == IBV_LINK_LAYER_ETHERNET,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_five_infiniband_sizes_are_mtus() {
        let mtus: Vec<_> = (0..10_000).filter_map(Mtu::from_bytes).collect();
        assert!(mtus.is_sorted());
        assert!(mtus.iter().map(|mtu| mtu.bytes()).eq([256, 512, 1024, 2048, 4096]));
    }

    #[test]
    fn a_port_that_reports_no_mtu_gets_the_smallest() {
        assert_eq!(PortStatus::new(&ibv_port_attr::default()).mtu.bytes(), 256);
    }
}
