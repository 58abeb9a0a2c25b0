//! Addresses and their changes, from the running kernel.

use railsight_host::{Sysfs, Watcher, interfaces};
use tempfile::TempDir;

use crate::namespace::{enter, sh};

#[test]
fn a_labelled_address_belongs_to_its_interface() {
    enter();
    sh("ip link add eth0 type veth peer name eth1
        ip address add 10.0.0.1/31 dev eth0
        ip address add 10.0.1.1/24 dev eth0 label eth0:1
        ip address add fd00::1/64 dev eth0");
    let found = interfaces().unwrap();
    let addresses = |name| {
        let interface = found.iter().find(|interface| interface.name == name).unwrap();
        interface.addresses.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(addresses("eth0"), ["10.0.0.1/31", "10.0.1.1/24", "fd00::1/64"]);
    assert_eq!(addresses("eth1"), [""; 0]);
    assert!(found.iter().all(|interface| !interface.name.contains(':')));
}

#[test]
fn a_new_link_or_address_calls_for_a_rescan() {
    enter();
    let no_devices = TempDir::new().unwrap();
    let mut watcher = Watcher::new(Sysfs::at(&no_devices));
    let mut answers = || [(); 3].map(|()| watcher.changed());
    assert_eq!(answers(), [true, false, false]);
    sh("ip link add eth0 type veth peer name eth1");
    assert_eq!(answers(), [true, true, false]);
    sh("ip address add 10.0.0.1/24 dev eth0");
    assert_eq!(answers(), [true, true, false]);
}
