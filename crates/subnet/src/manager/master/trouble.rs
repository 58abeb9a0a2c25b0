//! Devices that fail: each gets a few tries, and then the subnet carries on without it.

use std::collections::{BTreeMap, BTreeSet};

use railsight_model::ib::{Key, NodeId, PortId};
use railsight_wire::mad::AttributeId;

use super::Master;
use crate::discovery::{DeadEnd, Step};
use crate::manager::NewsKind;
use crate::smp::Fault;

/// Passes in which a port may fail. Each takes other routes, as the fault may lie on the way.
const STRIKES: u8 = 3;

#[derive(Default)]
pub(super) struct Troubles {
    strikes: BTreeMap<PortId, u8>,
    /// What has been told, and still holds.
    standing: BTreeMap<PortId, String>,
    /// Likewise, of the routes.
    pub warnings: Vec<String>,
}

impl Troubles {
    pub(super) fn count(&self) -> usize {
        self.standing.len() + self.warnings.len()
    }

    pub(super) fn resolve(&mut self, port: PortId) {
        self.standing.remove(&port);
    }

    pub(super) fn retain(&mut self, keep: impl Fn(PortId) -> bool) {
        self.standing.retain(|&port, _| keep(port));
    }

    pub(super) fn forget_strikes(&mut self) {
        self.strikes.clear();
    }

    /// Returns whether that was the last.
    fn strike(&mut self, port: PortId) -> bool {
        let strikes = self.strikes.entry(port).or_default();
        *strikes = strikes.saturating_add(1);
        *strikes >= STRIKES
    }
}

impl Master<'_, '_> {
    pub(super) fn report(&mut self, port: PortId, problem: String) {
        if self.troubles.standing.insert(port, problem.clone()).as_ref() != Some(&problem) {
            self.context.status.problems = self.troubles.count();
            self.context.tell(NewsKind::Problem, problem);
        }
    }

    pub(super) fn doubt(&mut self, port: PortId, why: DeadEnd) {
        // Even a duplicate GUID may be only a link that bounced between two probes.
        let may_be_chance = !self.parking.has_led_to_trouble(port);
        if may_be_chance && !self.troubles.strike(port) {
            self.work.read(port, Step::Port);
        } else {
            self.give_up_on(port, why);
        }
    }

    /// Leaves whatever is behind `port` out of the subnet, until a later try.
    pub(super) fn give_up_on(&mut self, port: PortId, why: DeadEnd) {
        let topology = &self.subnet.topology;
        let what = match why {
            DeadEnd::Unanswered(fault @ Fault { refusal: Some(_), .. }) => fault.to_string(),
            DeadEnd::Unanswered(_) => {
                "does not answer: it is hung, holds another M_Key, or is on a bad cable".into()
            }
            DeadEnd::Senseless => "gives a NodeInfo that cannot be right".into(),
            DeadEnd::Duplicate(_, taken) if taken == port => {
                "is that same port, through a loopback plug".into()
            }
            DeadEnd::Duplicate(guid, taken) => {
                let place = topology[taken].peer().filter(|_| !topology[taken.node].is_switch());
                let place =
                    place.map(|far| format!(" on {}", topology.port_name(far))).unwrap_or_default();
                format!(
                    "has a duplicate GUID, 0x{guid}, like {}{place}",
                    topology[taken.node].name()
                )
            }
        };
        let problem = format!("the node {what}");
        // A switch is one problem, however many cables lead to it.
        let is_told =
            |told: &String| matches!(why, DeadEnd::Duplicate(..)) && told.ends_with(&problem);
        let is_news = !self.troubles.standing.values().any(is_told);
        self.park(port, is_news.then_some(&problem));
    }

    fn park(&mut self, port: PortId, problem: Option<&str>) {
        self.subnet.topology.disconnect(port);
        self.subnet[port].is_parked = true;
        self.parking.retry_later(port, self.context.exchange.now());
        let Some(problem) = problem else { return };
        let route =
            self.subnet.route_beyond(port).map(|route| format!(" (directed route {route})"));
        let place = self.subnet.topology.port_name(port);
        if self.troubles.standing.get(&port).is_none_or(|told| !told.contains(problem)) {
            self.report(
                port,
                format!("left out behind {place}{}: {problem}", route.unwrap_or_default()),
            );
        }
    }

    /// Arranges another try for what failed, or gives up on it. Returns whether a link was dropped.
    pub(super) fn strike(&mut self, faults: &[Fault]) -> bool {
        let mut is_last_strike = BTreeMap::new();
        let mut hopeless = Vec::new();
        for &fault in faults {
            // Silence is a whole switch's, but a refusal is one port's.
            let culprit = if fault.refusal.is_some() {
                fault.port
            } else {
                self.subnet.topology.end_port(fault.port)
            };
            let is_last = *is_last_strike.entry(culprit).or_insert_with(|| {
                let is_last = self.troubles.strike(culprit);
                hopeless.extend(is_last.then_some((culprit, fault)));
                is_last
            });
            if !is_last {
                self.work.read(fault.port, Step::Port);
                self.work.sweep = true;
            }
            if fault.refusal.is_none() {
                // The Set may have gone through, and with it our key.
                self.subnet[culprit].info.set_m_key(Key::NONE);
            }
        }
        // The nearest goes first: those behind it may be innocent, and are then out of reach anyway.
        hopeless.sort_by_key(|&(port, _)| self.subnet.route_to(port).map(|route| route.hops()));
        let mut has_dropped = false;
        let is_doubted = |port: &PortId| {
            port.number.0 == 0 && self.troubles.strikes.get(port) == Some(&(STRIKES - 1))
        };
        let failing: BTreeSet<_> = is_last_strike.keys().map(|port| port.node).collect();
        for switch in is_last_strike.into_keys().filter(is_doubted).collect::<Vec<_>>() {
            has_dropped |= self.try_another_cable(switch, &failing);
        }
        for (culprit, fault) in hopeless {
            if self.subnet.reaches(culprit) && !self.tolerate(culprit, fault) {
                let name = self.subnet.topology.port_name(fault.port);
                self.leave_out(culprit, &format!("{name} {fault}"));
                // What it hid was not asked in time.
                (has_dropped, self.work.sweep) = (true, true);
            }
        }
        if !faults.is_empty() {
            self.subnet.vary_routes();
        }
        has_dropped
    }

    /// Before a switch is given up, the cable by which we ask is taken out and tried by itself.
    fn try_another_cable(&mut self, switch: PortId, failing: &BTreeSet<NodeId>) -> bool {
        let route = self.subnet.route_to(switch);
        let mut cables = self.subnet.topology[switch.node].cables();
        let entry =
            cables.find(|&(_, near)| route.is_some() && self.subnet.route_beyond(near) == route);
        drop(cables);
        let Some((number, near)) = entry.filter(|(_, near)| !failing.contains(&near.node)) else {
            return false;
        };
        let far = switch.node.port(number);
        self.subnet.topology.disconnect(near);
        self.subnet.retrace();
        if !self.subnet.reaches(switch) {
            self.subnet.topology.connect(near, far);
            self.subnet.retrace();
            return false;
        }
        self.work.groups.extend(self.multicast.groups_through(&BTreeSet::from([near, far])));
        self.work.read(near, Step::Port);
        true
    }

    /// Carries on with a port that refuses a setting, if it is in use or the setting is not vital.
    fn tolerate(&mut self, port: PortId, fault: Fault) -> bool {
        let is_in_use = self.subnet.is_running(port);
        let done = &mut self.subnet[port].done;
        match fault.attribute {
            _ if fault.refusal.is_none() => return false,
            AttributeId::SL_TO_VL | AttributeId::ARBITRATION => done.qos = true,
            AttributeId::PKEY_TABLE if is_in_use => (done.reading_pkeys, done.pkeys) = (true, true),
            AttributeId::PORT_INFO if is_in_use => done.port_info = true,
            AttributeId::MULTICAST_FORWARDING => self.multicast.give_up_on(port.node),
            _ => return false,
        }
        self.report(
            port,
            format!("{} {fault}, and stays as it is", self.subnet.topology.port_name(port)),
        );
        true
    }

    /// Drops a switch, an adapter's port, or one link of a switch.
    pub(super) fn leave_out(&mut self, culprit: PortId, problem: &str) {
        if culprit == self.subnet.local {
            self.work.fatal = Some(format!("the local port {problem}"));
            return;
        }
        let is_whole = self.subnet.is_end_port(culprit);
        let mut neighbours = if is_whole { self.subnet.unplug(culprit) } else { vec![culprit] };
        let mut ends: BTreeSet<_> = neighbours.iter().copied().collect();
        if let Some(far) = self.subnet.topology.disconnect(culprit) {
            ends.insert(far);
            neighbours.push(far);
        }
        self.work.groups.extend(self.multicast.groups_through(&ends));
        self.subnet.retrace();
        neighbours.retain(|&port| self.subnet.leads_on(port) && self.subnet.reaches(port));
        // It is one problem, however many cables lead to it.
        for (index, port) in neighbours.into_iter().enumerate() {
            self.park(port, (index == 0).then_some(problem));
        }
    }
}
