//! Where the tables take a packet.

use railsight_model::Lid;
use railsight_model::ib::{NodeId, PortId, PortNumber};
use railsight_wire::mad::MulticastBlock;

use super::Hardware;

/// Why a packet does not arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Astray {
    NoRoute(NodeId),
    /// The route leaves by this port, which has no Active link.
    DeadLink(PortId),
    /// The route ends at this port, which has other LIDs.
    WrongPort(PortId),
    /// The route goes round in a circle through this switch.
    Loop(NodeId),
}

/// A copy of a multicast packet comes back to a port by which it has come in before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MulticastLoop(pub PortId);

impl Hardware {
    /// The ports by which a packet leaves each node, and last the port that takes it.
    pub fn trace(&self, from: PortId, lid: Lid) -> Result<Vec<PortId>, Astray> {
        let mut at = self.cabling.end_port(from);
        let mut path = Vec::new();
        if self.devices[at].answers_to(lid) {
            return Ok(vec![at]);
        }
        loop {
            if self.is_switch(at.node) {
                if path.iter().any(|left: &PortId| left.node == at.node) {
                    return Err(Astray::Loop(at.node));
                }
                at.number = self.route(at.node, lid).ok_or(Astray::NoRoute(at.node))?;
            }
            let has_arrived = self.is_end_port(at) && (self.is_switch(at.node) || !path.is_empty());
            path.push(at);
            if has_arrived {
                let is_addressee = self.devices[at].answers_to(lid);
                return is_addressee.then_some(path).ok_or(Astray::WrongPort(at));
            }
            at = self.active_neighbour(at).ok_or(Astray::DeadLink(at))?;
        }
    }

    /// A switch on a circle that packets for `lid` would go round, over Active links.
    pub fn forwarding_loop(&self, lid: Lid) -> Option<NodeId> {
        let next = |switch: NodeId| {
            let far = self.active_neighbour(switch.port(self.route(switch, lid)?))?;
            self.is_switch(far.node).then_some(far.node)
        };
        let mut reached_from = vec![None; self.cabling.node_count()];
        self.cabling.switches().find_map(|(start, _)| {
            let mut at = start;
            while reached_from[at.index()].is_none() {
                reached_from[at.index()] = Some(start);
                at = next(at)?;
            }
            (reached_from[at.index()] == Some(start)).then_some(at)
        })
    }

    /// The ports that get a packet for `mlid`, in order, each as often as it gets it.
    pub fn multicast_receivers(
        &self,
        from: PortId,
        mlid: Lid,
    ) -> Result<Vec<PortId>, MulticastLoop> {
        let from = self.cabling.end_port(from);
        let first =
            if self.is_switch(from.node) { Some(from) } else { self.active_neighbour(from) };
        let mut receivers = Vec::new();
        if let Some(input) = first {
            self.spread(input, mlid, &mut Vec::new(), &mut receivers)?;
        }
        receivers.sort();
        Ok(receivers)
    }

    /// Follows one copy of a packet, which has come in by each of `entered` and now by `input`.
    fn spread(
        &self,
        input: PortId,
        mlid: Lid,
        entered: &mut Vec<PortId>,
        receivers: &mut Vec<PortId>,
    ) -> Result<(), MulticastLoop> {
        if !self.is_switch(input.node) {
            receivers.push(input);
            return Ok(());
        }
        if entered.contains(&input) {
            return Err(MulticastLoop(input));
        }
        entered.push(input);
        for output in self.multicast_ports(input.node, mlid).filter(|&port| port != input) {
            if output.number == PortNumber::MANAGEMENT {
                receivers.push(output);
            } else if let Some(far) = self.active_neighbour(output) {
                self.spread(far, mlid, entered, receivers)?;
            }
        }
        entered.pop();
        Ok(())
    }

    fn route(&self, switch: NodeId, lid: Lid) -> Option<PortNumber> {
        let device = &self.devices[switch];
        let is_in_force = lid.is_unicast() && lid <= device.switch.linear_top();
        device.linear.get(lid).filter(|port| is_in_force && port.index() < device.ports.len())
    }

    fn multicast_ports(&self, switch: NodeId, mlid: Lid) -> impl Iterator<Item = PortId> {
        let device = &self.devices[switch];
        let index =
            mlid.index().checked_sub(Lid::FIRST_MULTICAST.index()).expect("a multicast LID");
        // A top of zero is not in use.
        let top = device.switch.multicast_top();
        let is_in_force = top == Lid(0) || mlid <= top;
        let is_member = move |port: &PortNumber| {
            let place = (index / MulticastBlock::LIDS, port.index() / MulticastBlock::PORTS);
            let mask =
                device.multicast.get(&place).map_or(0, |b| b.0[index % MulticastBlock::LIDS]);
            is_in_force && mask >> (port.index() % MulticastBlock::PORTS) & 1 != 0
        };
        self.cabling[switch].port_numbers().filter(is_member).map(move |number| switch.port(number))
    }
}
