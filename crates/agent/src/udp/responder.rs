//! Sends probes back to where they came from.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use railsight_model::ProbeSettings;
use railsight_wire::echo::{Echo, HEADER_BYTES};
use tokio_util::sync::CancellationToken;

use super::PAUSE;
use super::doors::Doors;
use super::socket::{Arrival, StampedSocket, readable};
use crate::Shared;
use crate::peer::Rejection;

const STOP_CHECK: Duration = Duration::from_secs(1);

pub(crate) fn answer(socket: StampedSocket, shared: Arc<Shared>, stop: CancellationToken) {
    thread::spawn(move || {
        let mut buffers = vec![[0; ProbeSettings::MAX_SIZE.0 as usize]; 32];
        let mut inventory = shared.inventory.clone();
        let mut doors = Doors::of(&inventory.borrow_and_update().nics);
        while !stop.is_cancelled() {
            readable([&socket], STOP_CHECK);
            if inventory.has_changed().unwrap_or(false) {
                doors = Doors::of(&inventory.borrow_and_update().nics);
            }
            socket.drain(&mut buffers, |datagram, arrival| {
                reply(&socket, datagram, arrival, &doors, &shared)
            });
            thread::sleep(PAUSE);
        }
    });
}

fn reply(
    socket: &StampedSocket,
    datagram: &mut [u8],
    arrival: &Arrival,
    doors: &Doors,
    shared: &Shared,
) {
    match (Echo::decode(datagram), arrival.to) {
        (Some(_), Some(to)) if doors.is_astray(to) => {}
        (Some(echo @ Echo { held: None, .. }), Some(to)) if shared.keys.accepts_echo(&echo.tag) => {
            let held =
                arrival.waited.map_or(Duration::ZERO, |waited| waited + arrival.read_at.elapsed());
            if held > PAUSE * 4 {
                shared.board.lock().note_slow_answer(held);
            }
            datagram[..HEADER_BYTES].copy_from_slice(&Echo { held: Some(held), ..echo }.encode());
            let _the_prober_counts_a_loss =
                socket.send(datagram, doors.way_out(to.ip), arrival.from);
        }
        (Some(Echo { held: None, .. }), _) => shared.turn_away(Rejection::WrongKey, arrival.from),
        _ => shared.turn_away(Rejection::Garbage, arrival.from),
    }
}
