//! Checks and times collectives, size by size.

use std::time::Instant;

use railsight_model::{ByteSize, Collective};

use crate::communicator::Buffers;
use crate::pace::{Pace, Timing};
use crate::pattern::{Pattern, windows};
use crate::shape::{ELEMENT_BYTES, Shape};
use crate::team::Team;
use crate::{Error, Progress, Sweep};

/// Of a GPU's free memory, for each of the two buffers. NCCL needs some too, as it connects.
const BUFFER_SHARE: f64 = 0.25;

/// Measures all of `sweep` that there is room and time for. The buffers are the caller's to free.
pub(crate) fn measure(
    team: &mut Team,
    sweep: &Sweep,
    report: &mut impl FnMut(Progress),
) -> Result<Vec<Buffers>, Error> {
    let sizes = sizes_that_fit(team, &sweep.sizes_bytes)?;
    let largest = sizes.last().map_or(0, |&size| size as usize);
    let buffers = team.communicator.allocate(largest.div_ceil(ELEMENT_BYTES).max(1))?;
    let ranks = sweep.processes * buffers.len();
    let mut bench = Bench { team, buffers, pattern: Pattern::default() };
    bench.fill(bench.buffers[0].send.len())?;

    for (index, &collective) in sweep.collectives.iter().enumerate() {
        report(Progress::Began(collective));
        let left = sweep.collectives.len() - index;
        let pace = Pace::new(sweep.deadline.as_secs_f64(), bench.team.elapsed, left);
        bench.curve(&shapes(collective, ranks, sizes), pace, report)?;
    }
    Ok(bench.buffers)
}

fn sizes_that_fit<'s>(team: &mut Team, sizes: &'s [u64]) -> Result<&'s [u64], Error> {
    let mut devices = team.communicator.devices.iter();
    let free = devices.try_fold(usize::MAX, |least, device| Ok(least.min(device.free_bytes()?)))?;
    let everywhere = team.exchange([free as f64, 0.0])?.into_iter().map(|[free, _]| free);
    let room = (everywhere.fold(f64::MAX, f64::min) * BUFFER_SHARE) as u64;
    match sizes.first() {
        Some(&size) if size > room => Err(Error::NoRoom(ByteSize(size))),
        _ => Ok(&sizes[..sizes.partition_point(|&size| size <= room)]),
    }
}

fn shapes(collective: Collective, ranks: usize, sizes: &[u64]) -> Vec<Shape> {
    let mut shapes: Vec<_> =
        sizes.iter().filter_map(|&size| Shape::new(collective, ranks, size)).collect();
    shapes.dedup();
    shapes
}

struct Bench<'t, 'a> {
    team: &'t mut Team<'a>,
    buffers: Vec<Buffers>,
    pattern: Pattern,
}

impl Bench<'_, '_> {
    fn curve(
        &mut self,
        shapes: &[Shape],
        pace: Pace,
        report: &mut impl FnMut(Progress),
    ) -> Result<(), Error> {
        let mut last = None;
        for (index, &shape) in shapes.iter().enumerate() {
            let (size_bytes, Team { latency, elapsed, .. }) = (shape.size_bytes(), &*self.team);
            if last.is_some_and(|last| !pace.allows(size_bytes, last, *latency, *elapsed)) {
                break;
            }
            // NCCL connects when an algorithm is first used, so the first operation tells nothing.
            self.time(shape, 1)?;
            let trial = Timing { size_bytes, seconds: self.check(shape)? };
            let operations = pace.timed_operations(trial, self.team.elapsed, shapes.len() - index);

            let own = self.time(shape, operations)?;
            let all = self.team.exchange([own, 0.0])?;
            let seconds = all.iter().map(|[seconds, _]| seconds).sum::<f64>() / all.len() as f64;
            report(Progress::Measured(shape.point(seconds)));
            last = Some(Timing { size_bytes, seconds });
        }
        Ok(())
    }

    /// The seconds for each of `operations` that are queued back to back. As in nccl-tests, each
    /// uses the next stretch of the buffers, so that the GPU's cache does not flatter small sizes.
    fn time(&self, shape: Shape, operations: u32) -> Result<f64, Error> {
        let communicator = &self.team.communicator;
        let stretches = self.buffers[0].send.len() / shape.elements();
        let start = Instant::now();
        for operation in 0..operations as usize {
            communicator.start(shape, &self.buffers, operation % stretches * shape.elements())?;
        }
        communicator.finish()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(operations))
    }

    /// Runs one operation on new values, and fails everywhere if any rank's result is wrong.
    /// Returns the seconds that it took the slowest process.
    fn check(&mut self, shape: Shape) -> Result<f64, Error> {
        self.pattern = self.pattern.next();
        self.fill(shape.elements())?;
        let seconds = self.time(shape, 1)?;
        // Counted from one, with zero for none.
        let wrong = self.wrong_rank(shape)?.map_or(0.0, |rank| rank as f64 + 1.0);
        let all = self.team.exchange([seconds, wrong])?;
        match all.iter().find_map(|&[_, wrong]| (wrong as usize).checked_sub(1)) {
            Some(rank) => {
                let size = ByteSize(shape.size_bytes());
                Err(Error::WrongValues { collective: shape.collective, size, rank })
            }
            None => Ok(all.iter().map(|&[seconds, _]| seconds).fold(0.0, f64::max)),
        }
    }

    /// Puts the pattern in the first `len` elements to be sent, and clears as many to be received.
    fn fill(&mut self, len: usize) -> Result<(), Error> {
        let communicator = &mut self.team.communicator;
        let ranks = communicator.first_rank..;
        for ((device, buffers), rank) in
            communicator.devices.iter_mut().zip(&self.buffers).zip(ranks)
        {
            device.clear(buffers.receive.slice(0, len))?;
            device.fill(buffers.send.slice(0, len), &self.pattern.period(rank))?;
        }
        Ok(())
    }

    fn wrong_rank(&mut self, shape: Shape) -> Result<Option<usize>, Error> {
        let communicator = &mut self.team.communicator;
        let (ranks, windows) = (communicator.first_rank.., windows(shape.received()));
        for ((device, buffers), rank) in
            communicator.devices.iter_mut().zip(&self.buffers).zip(ranks)
        {
            if !self.pattern.arrived(shape, rank, device.read(buffers.receive, &windows)?) {
                return Ok(Some(rank));
            }
        }
        Ok(None)
    }
}
