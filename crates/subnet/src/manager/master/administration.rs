//! Passes queries to the administrator, and acts on what they change.

use std::io;
use std::mem;
use std::time::Duration;

use railsight_wire::mad::Method;

use super::Master;
use crate::sa::Outgoing;
use crate::smp::Fault;

/// Queries answered between two looks at traps. Joins that come together share one tree computation.
const BATCH: usize = 512;
/// A batch ends after this long, since one query can walk the whole subnet.
const BATCH_TIME: Duration = Duration::from_millis(50);

/// The administrator's view of a [`Master`]. A macro, so that it borrows only the fields it needs.
macro_rules! view {
    ($master:expr) => {
        $crate::sa::View {
            subnet: &$master.subnet,
            tables: $master.router.tables(),
            settings: &$master.context.brief.settings,
            managers: &$master.rivals.with(&$master.context.exchange.reception.me),
        }
    };
}
pub(super) use view;

impl Master<'_, '_> {
    pub(super) fn administer(&mut self) -> io::Result<()> {
        if !self.has_been_up {
            return Ok(());
        }
        let now = self.context.exchange.now();
        for _ in 0..BATCH {
            let Some((from, mad)) = self.context.exchange.reception.queries.pop_front() else {
                break;
            };
            self.context.status.sa_queries_total +=
                u64::from(mad.method() != Method::REPORT.response());
            self.administrator.receive(view!(self), from, &mad, now);
            if self.context.exchange.now() >= now + BATCH_TIME {
                break;
            }
        }
        // A member that is told it has joined may send at once.
        if !self.work.routing && !self.rivals.is_awaiting_handover() {
            let faults = self.write_multicast()?;
            if !faults.is_empty() {
                self.note_change(now);
                self.work.sweep = true;
            }
        }
        let exchange = &mut self.context.exchange;
        for outgoing in self.administrator.poll(now) {
            match outgoing {
                Outgoing::Response { to, mad, length } => exchange.respond(to, &mad, length)?,
                Outgoing::Report { to, mad } => exchange.report(to, &mad)?,
            }
        }
        Ok(())
    }

    pub(super) fn write_multicast(&mut self) -> io::Result<Vec<Fault>> {
        self.work.groups.extend(self.administrator.take_changed_groups());
        let groups = mem::take(&mut self.work.groups).into_iter();
        let groups: Vec<_> =
            groups.map(|group| (group, self.administrator.members(view!(self), group))).collect();
        if !groups.is_empty() {
            let (router, subnet, multicast) = (&self.router, &self.subnet, &mut self.multicast);
            self.context.exchange.while_answering(|| {
                for (group, members) in groups {
                    let tree = router.multicast_tree(&subnet.topology, &members, group.index());
                    multicast.set_tree(subnet, group, tree);
                }
            });
        }
        self.multicast.write(&mut self.context.exchange, &mut self.subnet)
    }
}
