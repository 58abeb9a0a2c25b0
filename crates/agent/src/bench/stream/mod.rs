//! The bandwidth test of hosts without GPUs: RDMA Writes, or TCP where there is no RDMA.
//!
//! The lead calls the follower's probe port and, after the usual handshake, names the job. That
//! connection then steers the test, one size after another, and closing it ends the test.
//! The data itself is moved on threads of its own.

mod expected;
mod meter;
mod pace;
mod pattern;
mod rdma;
mod tcp;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use railsight_model::{
    ByteSize, Curve, Failure, Job, JobResult, NicName, Outcome, Point, Stream, Tag, text,
};

pub(crate) use self::expected::{Expected, Expecting, serve};
use self::meter::Allowance;
use crate::Shared;
use crate::fault::Fault;
use crate::peer::{Answer, Channel, Key, Request, dial};

/// Both ends of an RDMA stream lock this much memory.
const MAX_SIZE: ByteSize = ByteSize(64 << 20);

/// On the follower: until the guard is dropped, the lead may stream for this job. Dropping it ends
/// the stream and frees everything.
pub(crate) fn expect(
    shared: &Arc<Shared>,
    job: &Job,
    stream: &Stream,
) -> Result<Expecting, String> {
    shared.streams.admit(Test::new(job, stream)?)
}

/// On the lead. Fills `result` as sizes finish, and sets its outcome and detail on failure. It has
/// no deadline of its own; dropping the future stops the load.
pub(crate) async fn send(shared: &Arc<Shared>, job: &Job, stream: &Stream, result: &mut JobResult) {
    let transport = stream.route.transport;
    result.transport =
        Some(Tag::lossy(if transport.is_rdma() { transport.as_str() } else { "tcp" }));
    result.tool = Some(Tag::lossy("railsight"));
    result.curves = vec![Curve { collective: stream.collective(), points: Vec::new() }];
    let sent = match Test::new(job, stream) {
        Ok(test) => lead(shared, &test, &mut result.curves[0].points).await,
        Err(why) => Err(Fault::new(Failure::Protocol, why)),
    };
    if let Err(Fault { failure, detail }) = sent {
        result.outcome =
            if failure == Failure::Timeout { Outcome::Timeout } else { Outcome::Error };
        result.detail = Some(text::printable(&detail).into_owned());
    }
}

async fn lead(shared: &Shared, test: &Test, points: &mut Vec<Point>) -> Result<(), Fault> {
    let Job { id, follower, .. } = &test.job;
    let (mut control, _) = dial(&follower.contact, Some(&follower.node), &key(shared)?).await?;
    announce(&mut control, &Request::Stream(*id)).await?;
    if test.stream.route.transport.is_rdma() {
        rdma::lead(shared, test, &mut control, points).await
    } else {
        tcp::lead(shared, test, &mut control, points).await
    }
}

fn key(shared: &Shared) -> Result<Key, Fault> {
    let missing =
        || Fault::new(Failure::Authentication, "the server has not yet sent the probe key");
    shared.keys.cluster_key().ok_or_else(missing)
}

/// Tells the follower what a new connection is for.
async fn announce(channel: &mut Channel, request: &Request) -> Result<(), Fault> {
    match channel.ask(request).await? {
        Answer::Expected => Ok(()),
        Answer::Refused(fault) => Err(fault.at_the_peer()),
        _ => Err(Fault::new(Failure::Protocol, "the peer's answer does not fit a stream")),
    }
}

/// A job that has been found fit to run. Both ends work from their own copy.
struct Test {
    job: Job,
    stream: Stream,
    source: NicName,
    target: NicName,
    /// One for each size.
    allowances: Vec<Allowance>,
}

impl Test {
    fn new(job: &Job, stream: &Stream) -> Result<Self, String> {
        let nics = job.lead.nic.clone().zip(job.follower.nic.clone());
        let (source, target) = nics.ok_or("the job does not name a NIC at both ends")?;
        let allow = |&size: &u64| match size {
            1.. if size <= MAX_SIZE.0 => {
                Ok(Allowance::new(size as u32, stream.dwell.0, stream.max_bytes_per_size))
            }
            _ => Err(format!(
                "a stream cannot send messages of {}. Choose sizes from 1B to {MAX_SIZE}.",
                ByteSize(size)
            )),
        };
        let allowances = job.sizes_bytes.iter().map(allow).collect::<Result<Vec<_>, _>>()?;
        if allowances.is_empty() {
            return Err("the job names no message size".into());
        }
        Ok(Self { job: job.clone(), stream: stream.clone(), source, target, allowances })
    }
}
