//! The processes of a sweep, and how they keep in step.

use std::time::Instant;

use railsight_model::Collective;

use crate::Error;
use crate::communicator::{Buffers, Communicator};
use crate::shape::Shape;

pub(crate) struct Team<'a> {
    pub(crate) communicator: Communicator<'a>,
    process: usize,
    /// Of the all-reduce that carries a note from each process.
    shape: Shape,
    notes: Vec<Buffers>,
    start: Instant,
    last_exchange_seconds: f32,
    /// Seconds since the sweep began, at the last exchange, for whichever process began first.
    pub(crate) elapsed: f64,
    /// The seconds that the quickest exchange took.
    pub(crate) latency: f64,
}

/// A process's time so far, that of its last exchange, and two figures.
type Note = [f32; 4];
const NOTE_LEN: usize = size_of::<Note>() / size_of::<f32>();

impl<'a> Team<'a> {
    pub(crate) fn new(
        communicator: Communicator<'a>,
        process: usize,
        processes: usize,
        start: Instant,
    ) -> Result<Self, Error> {
        let ranks = processes * communicator.devices.len();
        let shape = Shape { collective: Collective::AllReduce, ranks, count: processes * NOTE_LEN };
        let notes = communicator.allocate(shape.count)?;
        let (last_exchange_seconds, elapsed, latency) = (f32::MAX, 0.0, f64::MAX);
        Ok(Self {
            communicator,
            process,
            shape,
            notes,
            start,
            last_exchange_seconds,
            elapsed,
            latency,
        })
    }

    /// Gives every process the `figures` of each. It is also a barrier.
    ///
    /// Each writes in its own slot and zeros in the others, so the sum is the same to the last bit
    /// on every rank.
    pub(crate) fn exchange(&mut self, figures: [f64; 2]) -> Result<Vec<[f64; 2]>, Error> {
        let elapsed = self.start.elapsed().as_secs_f32();
        let mut slots = vec![Note::default(); self.shape.count / NOTE_LEN];
        slots[self.process] =
            [elapsed, self.last_exchange_seconds, figures[0] as f32, figures[1] as f32];
        for (local, (device, notes)) in
            self.communicator.devices.iter_mut().zip(&self.notes).enumerate()
        {
            match local {
                0 => device.fill(notes.send, slots.as_flattened())?,
                _ => device.clear(notes.send)?,
            }
        }

        let start = Instant::now();
        self.communicator.start(self.shape, &self.notes, 0)?;
        self.communicator.finish()?;
        self.last_exchange_seconds = start.elapsed().as_secs_f32();

        let whole = 0..self.shape.count;
        let sum = self.communicator.devices[0].read(self.notes[0].receive, &[whole])?;
        let notes: &[Note] = sum.as_chunks().0;
        let sane = sum.iter().all(|value| (0.0..=f32::MAX).contains(value));
        if !sane || notes[self.process] != slots[self.process] {
            return Err(Error::Garbled);
        }
        for &[elapsed, exchange_seconds, ..] in notes {
            self.elapsed = self.elapsed.max(elapsed.into());
            self.latency = self.latency.min(exchange_seconds.into());
        }
        Ok(notes.iter().map(|&[.., first, second]| [first.into(), second.into()]).collect())
    }

    pub(crate) fn part(self) -> Result<(), Error> {
        self.communicator.free(self.notes)?;
        self.communicator.close()
    }
}
