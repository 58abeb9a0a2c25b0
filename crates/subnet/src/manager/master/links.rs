//! Takes in what a sweep found: which links to use, who has come and who has gone.

use std::collections::BTreeSet;

use railsight_model::ib::PortId;
use railsight_model::text;

use super::Master;
use super::administration::view;
use crate::discovery::{Changes, Step};
use crate::manager::NewsKind;
use crate::subnet::Done;

/// More links than this at once, as when a switch fails, make one piece of news.
const TOLD_ONE_BY_ONE: usize = 8;

type Link = (PortId, PortId);

impl Master<'_, '_> {
    /// Returns whether there is anything to configure.
    pub(super) fn absorb(&mut self, changes: Changes) -> bool {
        let Changes { mut arrived, mut linked, lost, mut fell, mut stirred, dead_ends, faults } =
            changes;
        let now = self.context.exchange.now();
        let lost_ends: BTreeSet<_> = lost.iter().flat_map(|&(near, far)| [near, far]).collect();
        // A held link is in Initialize before and after a quick bounce. Only its switches' flags tell.
        let explained =
            linked.iter().flat_map(|&(near, far)| [near, far]).chain(fell.iter().copied());
        for port in explained.chain(lost_ends.iter().copied()) {
            stirred.remove(&port.node);
        }
        let is_stirred = |end: &PortId| {
            stirred.contains(&end.node) || !self.subnet.topology[end.node].is_switch()
        };
        fell.extend(
            self.parking
                .held()
                .map(<[_; 2]>::from)
                .filter(|ends| ends.iter().all(is_stirred))
                .flatten(),
        );
        for &port in lost_ends.iter().chain(&fell) {
            self.parking.fell(port, now);
            self.subnet[port].is_parked = false;
            self.troubles.resolve(port);
        }
        // A port that was parked has not been followed, and may be up again already.
        let unfollowed = |&&port: &&PortId| {
            self.subnet[port].info.is_up() && self.subnet.topology[port].peer().is_none()
        };
        fell.iter().filter(unfollowed).for_each(|&port| self.work.read(port, Step::Port));
        self.tell_of_links(NewsKind::LinkLost, "lost", &lost);
        self.work.groups.extend(self.multicast.groups_through(&lost_ends));

        linked.retain(|&link| !self.hold_down(link, &arrived));
        if !lost.is_empty() {
            linked.extend(self.call_on_held_links());
        }
        let returned: Vec<_> =
            linked.iter().copied().filter(|link| self.parking.has_fallen(link.0)).collect();
        self.tell_of_links(NewsKind::LinkReturned, "back in use", &returned);

        for (port, why) in dead_ends {
            self.doubt(port, why);
        }
        let has_dropped = self.strike(&faults);
        let has_changed = has_dropped || !lost.is_empty() || !linked.is_empty();
        if has_changed || !arrived.is_empty() {
            self.see_off_the_unreachable();
            arrived.retain(|&port| self.subnet.reaches(port));
            arrived.iter().for_each(|&port| self.welcome(port));
        }
        let has_changed = has_changed || !arrived.is_empty();
        self.work.routing |= has_changed;
        has_changed
    }

    /// Takes a link that has just come up out of use again, unless it can be trusted.
    fn hold_down(&mut self, (near, far): Link, arrived: &BTreeSet<PortId>) -> bool {
        let is_only_way =
            [near, far].iter().any(|&end| arrived.contains(&self.subnet.topology.end_port(end)));
        let hold = self.parking.hold([near, far], is_only_way, self.context.exchange.now());
        (self.subnet[near].is_parked, self.subnet[far].is_parked) =
            (hold.is_some(), hold.is_some());
        let Some((hold, falls)) = hold else { return false };
        self.subnet.topology.disconnect(near);
        self.subnet.retrace();
        let (link, seconds) = (self.link_name((near, far)), hold.as_secs_f64());
        let (kind, how) = match falls {
            1 => (NewsKind::Progress, "is back".into()),
            _ => (
                NewsKind::Problem,
                format!("is flapping ({} lately)", text::count(falls as usize, "fall")),
            ),
        };
        self.context.tell(
            kind,
            format!("link {link} {how}; it will be used once it has stayed up for {seconds} s"),
        );
        true
    }

    /// A link that may flap is better than none: those that keep a switch in reach are used now.
    fn call_on_held_links(&mut self) -> Vec<Link> {
        let subnet = &self.subnet;
        let is_stranded = |port: PortId| {
            subnet.leads_on(port)
                && !subnet.reaches(port)
                && subnet.topology[subnet.topology.end_port(port)].lids.is_some()
        };
        let rescues =
            |(near, far): Link| is_stranded(far) && subnet.reaches(near) && subnet.leads_on(near);
        let links: Vec<_> =
            self.parking.held().filter(|&(a, b)| rescues((a, b)) || rescues((b, a))).collect();
        for &(near, far) in &links {
            self.subnet.topology.connect(near, far);
            for end in [near, far] {
                self.parking.release(end);
                (self.subnet[end].is_parked, self.subnet[end].done) = (false, Done::default());
            }
            // The stranded switches were not asked what has happened to them.
            self.work.sweep = true;
        }
        links
    }

    pub(super) fn see_off_the_unreachable(&mut self) {
        let gone = self.subnet.prune();
        let switches = gone.iter().filter(|port| port.number.0 == 0);
        let names = text::list(switches.map(|switch| self.subnet.topology[switch.node].name()));
        if !names.is_empty() {
            self.context.tell(NewsKind::LinkLost, format!("out of reach: {names}"));
        }
        gone.into_iter().for_each(|port| self.see_off(port));
        let subnet = &self.subnet;
        self.troubles.retain(|port| subnet.reaches(port));
    }

    fn see_off(&mut self, port: PortId) {
        self.subnet.set_lids(port, None);
        if let Some(guid) = self.subnet.topology[port].guid {
            self.administrator.port_left(view!(self), guid);
        }
    }

    fn welcome(&mut self, port: PortId) {
        if self.subnet.topology[port].lids.is_some() {
            self.see_off(port);
        }
        self.work.joined.extend(self.subnet.topology[port].guid);
        if port.number.0 == 0 {
            self.work.unknown_tables.insert(port.node);
            self.multicast.distrust_switch(&self.subnet, port.node);
        }
    }

    pub(super) fn link_name(&self, (near, far): Link) -> String {
        format!(
            "{} - {}",
            self.subnet.topology.port_name(near),
            self.subnet.topology.port_name(far)
        )
    }

    fn tell_of_links(&mut self, kind: NewsKind, what: &str, links: &[Link]) {
        if links.len() > TOLD_ONE_BY_ONE {
            let names = text::list(links.iter().map(|&link| self.link_name(link)));
            return self.context.tell(kind, format!("{} links {what}: {names}", links.len()));
        }
        for &link in links {
            self.context.tell(kind, format!("link {what}: {}", self.link_name(link)));
        }
    }
}
