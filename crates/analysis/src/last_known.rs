//! What a host's earlier inventory still says of the NICs that have failed.

use railsight_model::{Inventory, LinkState, Nic};

/// `inventory`, with what a failure hides filled in from the one before.
///
/// A port that is down loses its GIDs, its LID and its LLDP neighbour, just when the plan should
/// hold still and the finding should name the switch port.
pub fn with_last_known(mut inventory: Inventory, before: &Inventory, same_run: bool) -> Inventory {
    for nic in &mut inventory.nics {
        let Some(old) = before.nic(&nic.name) else { continue };
        if nic.neighbours.is_empty() {
            nic.neighbours.clone_from(&old.neighbours);
        }
        // A filter by address stops matching when the address goes. Only a restart changes filters.
        if !nic.is_addressed() && (same_run || old.is_addressed()) {
            nic.network = nic.network.or(old.network);
        }
        if nic.state != LinkState::Up {
            let Nic { state, link_downs, network, .. } = *nic;
            *nic = Nic { state, link_downs, network, ..most_telling(old, nic).clone() };
        }
    }
    let is_replaced = |old: &Nic| match old.rdma {
        Some(_) => inventory.nics.iter().any(|nic| {
            nic.rdma.is_some() && nic.interface.is_some() && nic.interface == old.interface
        }),
        // Which plain interface is probed follows the agent's flags and its route to the server.
        None => {
            let was_probed =
                |nic: &Nic| before.nic(&nic.name).is_some_and(|old| old.network.is_some());
            !same_run || inventory.nics.iter().any(|nic| nic.network.is_some() && !was_probed(nic))
        }
    };
    let vanished = |old: &&Nic| {
        old.network.is_some() && inventory.nic(&old.name).is_none() && !is_replaced(old)
    };
    let missing: Vec<_> = before
        .nics
        .iter()
        .filter(vanished)
        .map(|old| Nic { state: LinkState::Missing, ..old.clone() })
        .collect();
    inventory.nics.extend(missing);
    inventory
}

/// The old description of a NIC that is down, unless it has been given addresses since.
fn most_telling<'a>(old: &'a Nic, new: &'a Nic) -> &'a Nic {
    if new.addresses.iter().all(|address| old.addresses.contains(address)) { old } else { new }
}
