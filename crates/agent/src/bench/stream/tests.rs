//! Two agents on loopback, with the tests in the server's place.

use std::net::Ipv4Addr;
use std::time::Duration;

use railsight_api::{Client, Secret};
use railsight_model::{Contact, JobEnd, JobId, Period, Route, Transport};
use tokio::time::timeout;

use super::*;
use crate::{Agent, Settings, TransportChoice, peer};

const PATIENCE: Duration = Duration::from_secs(60);
const ENDLESS: Period = Period::from_secs(3600);

fn agent(name: &str) -> (Arc<Shared>, JobEnd) {
    let mut settings = Settings::new(name.parse().unwrap());
    settings.listen = (Ipv4Addr::LOCALHOST, 0).into();
    settings.transport = TransportChoice::Udp;
    let never_called = "127.0.0.1".parse().unwrap();
    let client = Client::new(never_called, Arc::new(|| None), None).unwrap();
    let Agent { shared, probe_port, .. } = Agent::start(settings, client).unwrap();
    shared.keys.set_cluster_key(&Secret::new("the cluster's"));
    let contact =
        Contact { addresses: vec![Ipv4Addr::LOCALHOST.into()], probe_port: probe_port.number };
    tokio::spawn(peer::serve(probe_port.tcp, shared.clone()));
    let end = JobEnd { node: name.parse().unwrap(), contact, nic: Some(NicName::lossy("lo")) };
    (shared, end)
}

struct Pair {
    lead: Arc<Shared>,
    follower: Arc<Shared>,
    job: Job,
    stream: Stream,
}

impl Pair {
    fn new(sizes: &[u64], dwell: Period, max_bytes_per_size: u64) -> Self {
        let ((lead, from), (follower, to)) = (agent("a"), agent("b"));
        let ip = Some(Ipv4Addr::LOCALHOST.into());
        let route = Route { transport: Transport::Udp, source_ip: ip, target_ip: ip, pkey: None };
        let stream = Stream { route, dwell, max_bytes_per_size };
        let job = Job {
            id: JobId(1),
            lead: from,
            follower: to,
            test: railsight_model::Test::Stream(stream.clone()),
            rail: None,
            sizes_bytes: sizes.to_vec(),
            deadline: ENDLESS,
            scheduled: false,
        };
        Self { lead, follower, job, stream }
    }

    fn expect(&self) -> Result<Expecting, String> {
        expect(&self.follower, &self.job, &self.stream)
    }

    async fn send(&self) -> JobResult {
        let mut result = JobResult::default();
        timeout(PATIENCE, send(&self.lead, &self.job, &self.stream, &mut result)).await.unwrap();
        result
    }
}

#[track_caller]
fn assert_error(result: &JobResult, words: &str) {
    assert_eq!(result.outcome, Outcome::Error, "{result:?}");
    assert!(result.detail.as_ref().unwrap().contains(words), "{result:?}");
}

#[tokio::test]
async fn every_size_gives_a_point_whichever_limit_ends_it() {
    let sizes = [1, 1000, 64 << 10, MAX_SIZE.0];
    for (dwell, max_bytes) in [(Period(Duration::from_millis(30)), u64::MAX), (ENDLESS, 5000)] {
        let pair = Pair::new(&sizes, dwell, max_bytes);
        let _expecting = pair.expect().unwrap();
        let result = pair.send().await;
        assert_eq!(result.outcome, Outcome::Success, "{result:?}");
        assert_eq!(result.transport, Some(Tag::lossy("tcp")));
        let points = &result.curves[0].points;
        assert!(points.iter().map(|point| point.size_bytes).eq(sizes));
        for point in points {
            let bytes = point.busbw_gb_per_s.0 * 1e9 * point.latency_us.seconds();
            assert!((bytes / point.size_bytes as f64 - 1.0).abs() < 1e-6, "{point:?}");
        }
    }
}

#[tokio::test]
async fn a_stream_is_taken_once_and_only_for_the_announced_job_and_with_the_key() {
    let mut pair = Pair::new(&[1000], ENDLESS, 1000);
    assert_error(&pair.send().await, "no stream is expected");
    drop(pair.expect());
    assert_error(&pair.send().await, "no stream is expected");

    let _expecting = pair.expect().unwrap();
    pair.job.id = JobId(2);
    assert_error(&pair.send().await, "no stream is expected");
    pair.job.id = JobId(1);
    pair.lead.keys.set_cluster_key(&Secret::new("another cluster's"));
    assert_error(&pair.send().await, "holds another key");
    pair.lead.keys.set_cluster_key(&Secret::new("the cluster's"));
    assert_eq!(pair.send().await.outcome, Outcome::Success);
    assert_error(&pair.send().await, "no stream is expected");
}

#[tokio::test]
async fn both_ends_refuse_a_size_out_of_range() {
    let mut pair = Pair::new(&[], ENDLESS, 0);
    for size in [0, MAX_SIZE.0 + 1, u64::MAX] {
        pair.job.sizes_bytes = vec![1000, size];
        assert!(pair.expect().err().unwrap().contains("from 1B to 64MiB"));
        assert_error(&pair.send().await, "from 1B to 64MiB");
    }
}

/// A runtime that ends waits for its blocking threads, so this passes only if they all stop.
#[tokio::test]
async fn either_end_can_call_an_endless_stream_off() {
    let (pair, a_while) = (Pair::new(&[1 << 20], ENDLESS, u64::MAX), Duration::from_millis(100));
    let expecting = pair.expect().unwrap();
    let mut sending = Box::pin(pair.send());
    assert!(timeout(a_while, &mut sending).await.is_err());
    drop(expecting);
    assert_eq!(sending.await.outcome, Outcome::Error);

    let _expecting = pair.expect().unwrap();
    assert!(timeout(a_while, pair.send()).await.is_err());
}
