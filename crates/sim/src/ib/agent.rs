//! A node's subnet management agent (IBA 14.2.5 and 14.3).

use std::ops::RangeInclusive;
use std::time::Duration;

use railsight_model::ib::{Key, NodeId, PortId, PortNumber, Table};
use railsight_model::{Lid, Pkey};
use railsight_wire::mad::{ArbitrationBlock, Attribute, AttributeId, Mad, Method, MulticastBlock};
use railsight_wire::mad::{NodeDescription, PkeyBlock, PortInfo, SlToVlTable, Status, SwitchInfo};

use super::device::Registers;
use super::m_key::Access;
use super::world::{Datagram, Event, TableWrite, World};

const SERVICE_TIME: Duration = Duration::from_micros(20);

#[derive(Clone, Copy)]
struct Request {
    /// The port by which it came in.
    at: PortId,
    modifier: u32,
    /// The contents of a Set.
    set: Option<Attribute>,
}

impl World {
    /// Lane 15 has no flow control: what finds no room is dropped.
    pub(super) fn enqueue(&mut self, smp: Datagram) {
        let device = &mut self.hardware.devices[smp.at.node];
        let backlog = device.busy_until.saturating_sub(self.now);
        let wanted = backlog.as_nanos().div_ceil(SERVICE_TIME.as_nanos()) as usize + 1;
        self.counts.vl15_high_water = self.counts.vl15_high_water.max(wanted);
        if wanted > device.features.vl15_depth {
            self.counts.vl15_drops += 1;
        } else {
            device.busy_until = self.now + backlog + SERVICE_TIME;
            self.schedule(backlog + SERVICE_TIME, Event::Serve(smp));
        }
    }

    pub(super) fn serve(&mut self, datagram: Datagram) {
        let Datagram { at, from, mad: ref smp } = datagram;
        let (device, port) = (&self.hardware.devices[at.node], self.hardware.cabling.end_port(at));
        if device.is_deaf || !device.is_powered {
            return;
        }
        match self.check_key(port, from, smp) {
            Access::Denied => {}
            _ if smp.method() == Method::TRAP_REPRESS => self.repress(port, smp),
            _ if smp.attribute_id() == AttributeId::SM_INFO => self.deliver(datagram),
            access => {
                let outcome = self.execute(at, smp, access);
                self.counts.refused += u64::from(outcome.is_err());
                let mut response = smp.response(outcome.err().unwrap_or(Status::OK));
                // Even a Set that is refused is answered with the present values.
                let present = |_| self.execute(at, smp.clone().set_method(Method::GET), access);
                response.set_attribute(&outcome.or_else(present).unwrap_or([0; 64]));
                self.transmit(port, from, response);
            }
        }
    }

    fn execute(&mut self, at: PortId, smp: &Mad, access: Access) -> Result<Attribute, Status> {
        if (smp.base_version(), smp.class_version()) != (1, 1) {
            return Err(Status::BAD_VERSION);
        }
        let set = (smp.method() == Method::SET).then(|| smp.attribute());
        let request = Request { at, modifier: smp.modifier(), set };
        let is_switch = self.hardware.is_switch(at.node);
        let adaptive_routing = self.hardware.devices[at.node].features.adaptive_routing;
        let attribute = match smp.attribute_id() {
            AttributeId::NODE_INFO if set.is_none() => Some(self.hardware.node_info(at).0),
            AttributeId::NODE_DESCRIPTION if set.is_none() => {
                Some(NodeDescription::new(&self.hardware.cabling[at.node].description).0)
            }
            AttributeId::PORT_INFO => self.port_info(request, access),
            AttributeId::PKEY_TABLE => self.pkey_block(request),
            AttributeId::SL_TO_VL => self.sl_to_vl(request),
            AttributeId::ARBITRATION => self.arbitration(request),
            AttributeId::SWITCH_INFO if is_switch => self.switch_info(request),
            AttributeId::LINEAR_FORWARDING if is_switch => self.linear_block(request),
            AttributeId::MULTICAST_FORWARDING if is_switch => self.multicast_block(request),
            AttributeId::ADAPTIVE_ROUTING_INFO if is_switch && set.is_none() => {
                let is_enabled = adaptive_routing.ok_or(Status::UNSUPPORTED_ATTRIBUTE)?;
                Some(std::array::from_fn(|byte| u8::from(byte == 3 && is_enabled)))
            }
            _ => return Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        attribute.ok_or(Status::INVALID_VALUE)
    }

    /// The port that a modifier names on a switch. On an adapter, the one that was entered.
    fn named_port(&self, at: PortId, number: u32) -> Option<PortId> {
        let (node, number) = (&self.hardware.cabling[at.node], PortNumber(number as u8));
        if node.is_switch() { node.port(number).map(|_| at.node.port(number)) } else { Some(at) }
    }

    fn port_info(
        &mut self,
        Request { at, modifier, set }: Request,
        access: Access,
    ) -> Option<Attribute> {
        let port = match PortNumber(modifier as u8) {
            PortNumber(0) => self.hardware.cabling.end_port(at),
            number => self.hardware.cabling[at.node].port(number).map(|_| at.node.port(number))?,
        };
        if let Some(set) = set {
            self.set_port_info(port, &PortInfo(set), modifier)?;
        }
        let mut info = self.hardware.port_info(port);
        if access == Access::KeyHidden {
            info.set_m_key(Key::NONE);
        }
        Some(info.set_local_port(at.number).0)
    }

    fn pkey_block(&mut self, Request { at, modifier, set }: Request) -> Option<Attribute> {
        let port = self.named_port(at, modifier >> 16)?;
        let (first, cap) =
            (usize::from(modifier as u16) * PkeyBlock::KEYS, self.hardware.pkey_cap(port));
        let room = cap.checked_sub(first).filter(|&room| room > 0)?.min(PkeyBlock::KEYS);
        let registers = &mut self.hardware.devices[port];
        if let Some(set) = set {
            registers.pkeys.resize(registers.pkeys.len().max(first + room), Pkey(0));
            registers.pkeys[first..][..room].copy_from_slice(&PkeyBlock::from(set).0[..room]);
        }
        Some(PkeyBlock(std::array::from_fn(|index| registers.pkey(first + index))).into())
    }

    fn sl_to_vl(&mut self, Request { at, modifier, set }: Request) -> Option<Attribute> {
        const ALL_OUTPUTS: u32 = 1 << 16;
        let (mut inputs, mut outputs) = (0..=0, at.number.0..=at.number.0);
        if self.hardware.is_switch(at.node) {
            let is_optimised = self.hardware.devices[at.node].features.optimised_sl_to_vl;
            let last = self.hardware.cabling[at.node].port_count();
            let ports = |number: u8, first: u8, all: u32| match modifier & all {
                0 => (first..=last).contains(&number).then_some(number..=number),
                _ => (is_optimised && set.is_some()).then_some(first..=last),
            };
            let first_output = self.hardware.is_base_port_0(at.node.port(PortNumber::MANAGEMENT));
            inputs = ports((modifier >> 8) as u8, 0, SlToVlTable::ALL_INPUTS)?;
            outputs = ports(modifier as u8, first_output.into(), ALL_OUTPUTS)?;
        }
        let inputs = usize::from(*inputs.start())..usize::from(*inputs.end()) + 1;
        let ports = &mut self.hardware.devices[at.node].ports;
        let ports = &mut ports[usize::from(*outputs.start())..=usize::from(*outputs.end())];
        if let Some(SlToVlTable(lanes)) = set.map(SlToVlTable::from) {
            for Registers { sl_to_vl, .. } in &mut *ports {
                sl_to_vl.resize(sl_to_vl.len().max(inputs.end), Default::default());
                sl_to_vl[inputs.clone()].fill(lanes);
            }
        }
        Some(SlToVlTable(ports[0].lanes_from(PortNumber(inputs.start as u8))).into())
    }

    fn arbitration(&mut self, Request { at, modifier, set }: Request) -> Option<Attribute> {
        let port =
            self.named_port(at, modifier).filter(|&port| !self.hardware.is_base_port_0(port))?;
        // Blocks 2 and 4 are the second halves of the tables, which are not that long.
        let table = [1, 3].iter().position(|&block| block == modifier >> 16)?;
        let block = &mut self.hardware.devices[port].arbitration[table];
        if let Some(set) = set {
            let cap = Registers::ARBITRATION_CAP.into();
            block.0[..cap].copy_from_slice(&ArbitrationBlock::from(set).0[..cap]);
        }
        Some((*block).into())
    }

    fn switch_info(&mut self, Request { at, set, .. }: Request) -> Option<Attribute> {
        if let Some(set) = set.map(SwitchInfo) {
            let device = &mut self.hardware.devices[at.node];
            let (old_top, top) = (device.switch.linear_top(), set.linear_top());
            let multicast =
                Lid::LAST_UNICAST.0..=Lid::LAST_UNICAST.0 + device.features.multicast_cap;
            if top.0 >= device.features.linear_cap
                || !(set.multicast_top() == Lid(0) || multicast.contains(&set.multicast_top().0))
            {
                return None;
            }
            device.uncover(top, &mut self.dice);
            device.switch.set_linear_top(top).set_multicast_top(set.multicast_top());
            device.switch.set_lifetime(set.lifetime());
            if set.port_state_changed() {
                device.switch.set_port_state_changed(false);
            }
            if top > old_top {
                self.tell_of_write(at.node, old_top.0 + 1..=top.0);
            }
        }
        Some(self.hardware.switch_info(at.node).0)
    }

    fn linear_block(&mut self, Request { at, modifier, set }: Request) -> Option<Attribute> {
        const LIDS: u16 = Table::BLOCK_LIDS as u16;
        let device = &mut self.hardware.devices[at.node];
        let first = u16::try_from(modifier).ok()?.checked_mul(LIDS);
        let first = first.filter(|&first| first < device.features.linear_cap)?;
        device.uncover(Lid(first), &mut self.dice);
        let block = &mut device.linear.blocks_mut()[modifier as usize];
        let Some(set) = set else { return Some(*block) };
        *block = set;
        self.tell_of_write(at.node, first..=first + (LIDS - 1));
        Some(set)
    }

    fn tell_of_write(&mut self, switch: NodeId, lids: RangeInclusive<u16>) {
        if let Some(hook) = &mut self.table_hook {
            hook(&self.hardware, &TableWrite { switch, lids });
        }
    }

    fn multicast_block(&mut self, Request { at, modifier, set }: Request) -> Option<Attribute> {
        let device = &mut self.hardware.devices[at.node];
        let (block, position) = (modifier as usize & 0x1ff, modifier as usize >> 28);
        if block * MulticastBlock::LIDS >= device.features.multicast_cap.into()
            || position * MulticastBlock::PORTS >= device.ports.len()
        {
            return None;
        }
        device.multicast.extend(set.map(|set| ((block, position), set.into())));
        Some(device.multicast.get(&(block, position)).copied().unwrap_or_default().into())
    }
}
