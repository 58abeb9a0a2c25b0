//! Noticing cheaply that the inventory may have changed.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use railsight_model::{Lid, LinkState};

use crate::Sysfs;
use crate::announcements::{drain, subscribe};

/// What raises no event, such as a new partition, is found this much later.
const LONGEST_QUIET: Duration = Duration::from_secs(30);

/// Says when a full rescan is due. Cheap enough to ask every second.
#[derive(Debug)]
pub struct Watcher {
    sysfs: Sysfs,
    /// Hears of links and addresses. Their content is of no interest.
    netlink: Option<OwnedFd>,
    ports: Vec<PortStatus>,
    due: Instant,
}

/// What changes on InfiniBand without any interface noticing.
#[derive(Debug, PartialEq)]
struct PortStatus {
    device: String,
    state: LinkState,
    lid: Option<Lid>,
    sm_lid: Option<Lid>,
}

impl Watcher {
    pub fn new(sysfs: Sysfs) -> Self {
        let netlink = subscribe(0)
            .inspect_err(|error| tracing::warn!(%error, "new addresses will be noticed late"))
            .ok();
        Self { ports: port_statuses(&sysfs), sysfs, netlink, due: Instant::now() }
    }

    /// True on the first call, when a link, an address or an RDMA port has changed, on the call
    /// after that (GID tables follow addresses a moment later), and at least every 30 s.
    pub fn changed(&mut self) -> bool {
        self.changed_at(Instant::now())
    }

    fn changed_at(&mut self, now: Instant) -> bool {
        let heard = self.netlink.as_ref().is_some_and(drain);
        let ports = port_statuses(&self.sysfs);
        if heard || ports != self.ports {
            (self.ports, self.due) = (ports, now);
        } else if now >= self.due {
            self.due = now + LONGEST_QUIET;
        } else {
            return false;
        }
        true
    }
}

fn port_statuses(sysfs: &Sysfs) -> Vec<PortStatus> {
    let statuses = sysfs.rdma_ports().into_iter().map(|port| PortStatus {
        state: port.state(),
        lid: port.lid("lid"),
        sm_lid: port.lid("sm_lid"),
        device: port.device,
    });
    statuses.collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_rescan_is_due_twice_after_a_change_and_once_after_a_quiet_spell() {
        let root = tempfile::tempdir().unwrap();
        let port = root.path().join("class/infiniband/mlx5_0/ports/1");
        let mut watcher = Watcher { netlink: None, ..Watcher::new(Sysfs::at(&root)) };
        let start = Instant::now();
        let mut answers = |now| [(); 3].map(|()| watcher.changed_at(now));
        assert_eq!(answers(start), [true, false, false]);

        fs::create_dir_all(&port).unwrap();
        fs::write(port.join("link_layer"), "InfiniBand\n").unwrap();
        assert_eq!(answers(start), [true, true, false]);
        for (attribute, value) in [("state", "4: ACTIVE\n"), ("lid", "0x7\n"), ("sm_lid", "0x1\n")]
        {
            fs::write(port.join(attribute), value).unwrap();
            assert_eq!(answers(start), [true, true, false], "{attribute}");
        }
        assert_eq!(answers(start + LONGEST_QUIET), [true, false, false]);
    }
}
