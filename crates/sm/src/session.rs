//! The manager's thread: it finds the port, and hands it to the manager.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use railsight_subnet::manager::{self, Brief, Ending, Failure, Mode, Order};
use railsight_umad::{LocalPort, NoPort, Umad, Wish};
use railsight_wire::mad::PortState;

use crate::Error;
use crate::desk::Desk;
use crate::setup::Setup;

const LINK_POLL: Duration = Duration::from_secs(1);

pub(crate) fn run(setup: Setup, mut desk: Desk) -> Result<Ending, Error> {
    let Setup { mut brief, port, losses, .. } = setup;
    let Some(port) = find_port(&port, &mut brief, &desk)? else { return Ok(Ending::Stopped) };
    tracing::info!("using {port}, with GUID 0x{}", port.guid);
    let mut objections = objections(losses, &brief, port.state)?;
    let mut umad = Umad::open(&port).map_err(Failure::Port)?;
    let mut ending = manager::run(&mut umad, brief, &mut desk)?;
    if let Ending::DryRun { objections: all, .. } = &mut ending {
        all.append(&mut objections);
    }
    Ok(ending)
}

/// A manager that is to keep watching waits for its link, which at boot may still be training.
fn find_port(wish: &Wish, brief: &mut Brief, desk: &Desk) -> Result<Option<LocalPort>, Error> {
    let mut has_said_so = false;
    loop {
        match railsight_umad::choose(&railsight_umad::ports().map_err(Failure::Port)?, wish) {
            Err(down @ NoPort::LinkDown(_)) if brief.mode == Mode::Watch => {
                if !std::mem::replace(&mut has_said_so, true) {
                    tracing::warn!("{down}. Waiting for it");
                }
            }
            port => return Ok(Some(port?.clone())),
        }
        match desk.orders.recv_timeout(LINK_POLL) {
            Ok(Order::Repartition(partitions)) => brief.partitions = partitions,
            Ok(Order::Recheck) | Err(RecvTimeoutError::Timeout) => {}
            Ok(Order::Stop) | Err(RecvTimeoutError::Disconnected) => return Ok(None),
        }
    }
}

/// Only a manager makes a port active, so an active port is on a subnet with something to lose.
fn objections(
    losses: Vec<String>,
    brief: &Brief,
    state: PortState,
) -> Result<Vec<String>, Failure> {
    if losses.is_empty() || brief.force || state != PortState::ACTIVE {
        losses.iter().for_each(|loss| tracing::warn!("{loss}"));
        return Ok(Vec::new());
    }
    if brief.mode == Mode::DryRun { Ok(losses) } else { Err(Failure::Refused(losses)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_subnet_keeps_its_features_unless_forced() {
        let count = |mode, force, state| {
            let brief = Brief { mode, force, ..Brief::default() };
            objections(vec!["SHARP".into()], &brief, state).ok().map(|all| all.len())
        };
        assert_eq!(count(Mode::Watch, false, PortState::ACTIVE), None);
        assert_eq!(count(Mode::DryRun, false, PortState::ACTIVE), Some(1));
        assert_eq!(count(Mode::Watch, true, PortState::ACTIVE), Some(0));
        assert_eq!(count(Mode::Once, false, PortState::INITIALIZE), Some(0));
    }
}
