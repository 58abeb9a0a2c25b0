//! Long messages, as Linux sends and receives them (IBA 13.6).

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use railsight_model::ib::PortId;
use railsight_wire::mad::{Address, Mad, sa};

use super::transit::Journey;
use super::world::{Datagram, Event, World};

/// The kernel writes these bytes, whatever the sender put there.
pub(super) const HEADER: Range<usize> = 24..36;
const HEADERS: usize = sa::HEADER_BYTES;
const DATA: usize = Mad::BYTES - HEADERS;
/// What the length in a header counts of each segment: the class's header too.
const PAYLOAD: usize = Mad::BYTES - HEADER.end;

const WINDOW: usize = 64;
const PATIENCE: Duration = Duration::from_secs(2);
const RETRIES: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TransferId(u64);

pub(super) type Transfers = BTreeMap<TransferId, Transfer>;

/// Both ends' view of one message.
pub(super) struct Transfer {
    from: PortId,
    to: Address,
    segments: Vec<Mad>,
    acknowledged: usize,
    retries_left: u8,
    received: Vec<bool>,
    /// The receiver acknowledges when it has this many.
    window_end: usize,
}

#[derive(Clone)]
pub(super) enum Step {
    /// The segment with this index comes in by a port, from an address.
    Segment(TransferId, usize, PortId, Address),
    /// The sender hears that so many segments have arrived.
    Acknowledgement(TransferId, usize),
    /// The sender, which had heard of so many, has waited long enough.
    Timeout(TransferId, usize),
}

impl World {
    pub(super) fn start_transfer(&mut self, from: PortId, to: Address, message: &[u8]) {
        let segments = cut(message);
        let id = |mad: &Mad| (mad.agent(), mad.transaction());
        // The kernel refuses to answer again while it is still answering.
        let is_same = |other: &Transfer| {
            (other.from, other.to.lid, id(&other.segments[0])) == (from, to.lid, id(&segments[0]))
        };
        if self.transfers.values().any(is_same) {
            return;
        }
        let (id, received) = (TransferId(self.serial()), vec![false; segments.len()]);
        let transfer = Transfer {
            from,
            to,
            segments,
            acknowledged: 0,
            retries_left: RETRIES,
            received,
            window_end: 1,
        };
        self.transfers.insert(id, transfer);
        self.send_window(id);
    }

    pub(super) fn continue_transfer(&mut self, step: Step) {
        let (Step::Segment(id, ..) | Step::Acknowledgement(id, _) | Step::Timeout(id, _)) = step;
        let Some(transfer) = self.transfers.get_mut(&id) else { return };
        match step {
            Step::Segment(_, index, at, from) => self.take_segment(id, index, at, from),
            Step::Acknowledgement(_, count) if count == transfer.segments.len() => {
                self.transfers.remove(&id);
            }
            Step::Acknowledgement(_, count) if count > transfer.acknowledged => {
                (transfer.acknowledged, transfer.retries_left) = (count, RETRIES);
                self.send_window(id);
            }
            Step::Timeout(_, count) if count == transfer.acknowledged => {
                if transfer.retries_left == 0 {
                    self.transfers.remove(&id);
                } else {
                    transfer.retries_left -= 1;
                    self.send_window(id);
                }
            }
            Step::Acknowledgement(..) | Step::Timeout(..) => {}
        }
    }

    fn send_window(&mut self, id: TransferId) {
        let Transfer { from, to, acknowledged, ref segments, .. } = self.transfers[&id];
        // The first segment goes alone.
        let end = if acknowledged == 0 { 1 } else { segments.len().min(acknowledged + WINDOW) };
        if let Some(Journey { exits, at, from }) = self.hardware.routed(from, to) {
            for index in acknowledged..end {
                self.carry(&exits, Event::Rmpp(Step::Segment(id, index, at, from)));
            }
        }
        self.schedule(PATIENCE, Event::Rmpp(Step::Timeout(id, acknowledged)));
    }

    fn take_segment(&mut self, id: TransferId, index: usize, at: PortId, from: Address) {
        let port = self.hardware.cabling.end_port(at);
        let has_recipient = self.recipient(port, &self.transfers[&id].segments[0]).is_some();
        let Some(transfer) = self.transfers.get_mut(&id).filter(|_| has_recipient) else { return };
        let is_repeat = std::mem::replace(&mut transfer.received[index], true);
        let count = transfer.received.iter().take_while(|&&has| has).count();
        let is_complete = count == transfer.segments.len();
        let fills_window = count >= transfer.window_end;
        if fills_window {
            transfer.window_end = count + WINDOW;
        }
        if is_complete && !is_repeat {
            let mad = join(&transfer.segments);
            self.deliver(Datagram { at, from, mad });
        }
        if (is_complete || fills_window || is_repeat)
            && let Some(back) = self.hardware.routed(port, from)
        {
            self.carry(&back.exits, Event::Rmpp(Step::Acknowledgement(id, count)));
        }
    }
}

fn cut(message: &[u8]) -> Vec<Mad> {
    const VERSION_AND_TYPE: [u8; 2] = [1, 1];
    let (headers, data) = message.split_at(HEADERS);
    let count = data.len().div_ceil(DATA).max(1);
    let padding = count * DATA - data.len();
    let segment = |index: usize| {
        let (is_first, is_last) = (index == 0, index + 1 == count);
        let flags = 1 | u8::from(is_first) << 1 | u8::from(is_last) << 2;
        let length = match (is_first, is_last) {
            (true, _) => count * PAYLOAD - padding,
            (_, true) => PAYLOAD - padding,
            _ => 0,
        };
        let parts: [&[u8]; 7] = [
            &headers[..HEADER.start],
            &VERSION_AND_TYPE,
            &[flags, 0],
            &(index as u32 + 1).to_be_bytes(),
            &(length as u32).to_be_bytes(),
            &headers[HEADER.end..],
            data.chunks(DATA).nth(index).unwrap_or_default(),
        ];
        Mad::from_bytes(&parts.concat())
    };
    (0..count).map(segment).collect()
}

/// The first segment whole, and the data of the others, less the padding that the last admits to.
fn join(segments: &[Mad]) -> Mad {
    let mut message = segments[0].bytes()[..HEADERS].to_vec();
    message.extend(segments.iter().flat_map(|segment| &segment.bytes()[HEADERS..]));
    let last_length = segments[segments.len() - 1].payload_length();
    message.truncate(message.len() - (PAYLOAD - last_length as usize));
    Mad::from_bytes(&message)
}
