//! A stream of RDMA Writes on one queue pair, from one buffer to another, as `ib_write_bw` sends.
//!
//! ```text
//! lead                          follower
//!   Offer                 ──>
//!                         <──   Answer, with the key to its sink
//!   for each size:  writes ══>
//!   Check                 ──>
//!                         <──   whether the sink holds the message
//! ```

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use railsight_model::{Failure, FlowLabel, Point};
use railsight_verbs::{Buffer, BulkWriter, Error, Role};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::meter::{Allowance, Delivery, Meter};
use super::{Test, pace, pattern};
use crate::Shared;
use crate::fault::{Fault, blocking};
use crate::peer::{Answer, Channel, Offer};
use crate::rdma::{Course, Link, Proposal};

/// How soon a writer that is waiting notices that it should stop.
const STOP_CHECK: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct Check {}

pub(super) async fn lead(
    shared: &Shared,
    test: &Test,
    control: &mut Channel,
    points: &mut Vec<Point>,
) -> Result<(), Fault> {
    let (Link { pair, memory, place: _place, .. }, source) = connect(shared, test, control).await?;
    let mut writer = BulkWriter::new(pair, source, memory);
    let stop = CancellationToken::new();
    let _stop_if_dropped = stop.clone().drop_guard();
    for &allowance in &test.allowances {
        let (content, stop) = (pattern::words(test.job.id, allowance.size), stop.clone());
        let writing = blocking(move || {
            writer.source().fill(allowance.size, content);
            Ok((write(&mut writer, allowance, &stop)?, writer))
        });
        let delivery;
        (delivery, writer) = control.unless_closed(writing).await??;
        if !control.exchange(&Check {}).await? {
            return Err(pattern::corrupted(allowance.size));
        }
        points.push(delivery.point(allowance.size));
    }
    Ok(())
}

/// In the traffic class and at the service level of the probes, which are those of the site's jobs.
async fn connect(
    shared: &Shared,
    test: &Test,
    control: &mut Channel,
) -> Result<(Link, Buffer), Fault> {
    let (rdma, inventory) = (shared.rdma.clone(), shared.inventory.borrow().clone());
    let (settings, bytes) = (shared.board.lock().probe_settings(), buffer_bytes(test));
    let course = Course {
        source: test.source.clone(),
        target: test.target.clone(),
        route: test.stream.route,
        flow_label: FlowLabel::FIRST,
    };
    let (source, proposal) = blocking(move || {
        let source = rdma.register(&inventory.nics, &course.source, bytes, Buffer::source)?;
        Ok((source, Proposal::new(&rdma, &inventory.nics, course, Role::Writer, &settings)?))
    })
    .await?;
    let answer = control.exchange(&proposal.offer).await?;
    let rdma = shared.rdma.clone();
    blocking(move || Ok((proposal.conclude(&rdma, answer)?, source))).await
}

/// Blocks until all that it posted has arrived, or until `stop`.
fn write(
    writer: &mut BulkWriter,
    allowance: Allowance,
    stop: &CancellationToken,
) -> Result<Delivery, Error> {
    let (mut meter, mut queued, start) = (Meter::new(allowance), 0, Instant::now());
    while !stop.is_cancelled() {
        while let count @ 1.. = pace::next_batch(allowance, meter.total, queued) {
            writer.post(count, allowance.size)?;
            queued += count;
        }
        if queued == 0 {
            break;
        }
        let arrived = writer.arrivals(STOP_CHECK)?;
        meter.record(u64::from(arrived) * u64::from(allowance.size), start.elapsed());
        queued -= arrived;
    }
    Ok(meter.figure())
}

pub(super) async fn follow(shared: &Shared, test: &Test, control: &mut Channel) -> io::Result<()> {
    let offer: Offer = control.receive().await?;
    let (rdma, inventory) = (shared.rdma.clone(), shared.inventory.borrow().clone());
    let is_ordered = offer.nic == test.target && offer.route == test.stream.route;
    let bytes = buffer_bytes(test);
    let accepted = blocking(move || {
        if !is_ordered {
            return Err(Fault::new(Failure::Protocol, "the job names another NIC or route"));
        }
        let sink = rdma.register(&inventory.nics, &offer.nic, bytes, Buffer::sink)?;
        let (answer, held) = rdma.accept(&inventory.nics, &offer, Some(sink.remote()))?;
        Ok((Arc::new(sink), answer, held))
    });
    let (sink, answer, held) = match accepted.await {
        Ok(accepted) => accepted,
        Err(fault) => return control.send(&Answer::Refused(fault)).await,
    };
    let check_each_size = async {
        control.send(&answer).await?;
        for &Allowance { size, .. } in &test.allowances {
            let Check {} = control.receive().await?;
            let (sink, content) = (sink.clone(), pattern::words(test.job.id, size));
            let intact = tokio::task::spawn_blocking(move || sink.holds(size, content)).await?;
            control.send(&intact).await?;
        }
        Ok(())
    };
    held.device_removed.run_until_cancelled(check_each_size).await.unwrap_or(Ok(()))
}

fn buffer_bytes(test: &Test) -> u32 {
    test.allowances.iter().map(|allowance| allowance.size).fold(1, u32::max)
}
