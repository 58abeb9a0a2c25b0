//! What the fleet knows that bears on a job.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use railsight_analysis::explain::{Inquiry, Jam, Job, Surroundings, Window};
use railsight_analysis::latency::Resolution;
use railsight_api::ExplainRequest;
use railsight_model::{Finding, Guid, Host, Nic, NodeName, Period, Subject, Transport, text};

use super::crossings::Crossings;
use super::{Fleet, Refusal, expand};

pub(crate) const USUAL_WINDOW: Duration = Duration::from_secs(3600);
/// Of all hosts together. Reading one takes a few microseconds for each NIC.
const MAX_PERIODS: u64 = 250_000;
/// The links and switches of further findings are tied to the job by their names alone.
const MAX_SEARCHES: usize = 32;
const MAX_SUGGESTIONS: usize = 3;

impl Fleet {
    pub(crate) fn open_inquiry(
        &self,
        request: &ExplainRequest,
        now: Timestamp,
    ) -> Result<Inquiry, Refusal> {
        let nodes = expand("nodes", &request.nodes)?;
        self.check_names(&nodes)?;
        let span = request.since.map_or(USUAL_WINDOW, |since| since.0);
        let resolution = self.resolution_for(nodes.len() as u64, span)?;
        let window = Window { since: now - span, until: now, resolution, cadence: self.cadence() };
        let job = Job::new(&nodes, &self.fabric, &self.layout, self.atlas());
        let mut inquiry = Inquiry::new(job, window, self.policy.thresholds.clone());
        for node in &nodes {
            let why = self.why_unjudged(node, now);
            why.into_iter().for_each(|why| inquiry.note_unmeasured(node, why));
        }
        Ok(inquiry)
    }

    /// A host that only bandwidth samples have named is known too.
    fn check_names(&self, nodes: &[NodeName]) -> Result<(), Refusal> {
        let is_known =
            |node| self.records.contains_key(node) || self.bandwidths.matrix.index(node).is_some();
        let unknown: Vec<_> = nodes.iter().filter(|&node| !is_known(node)).collect();
        let Some(first) = unknown.first() else {
            let none = || Refusal::Invalid("nodes: name at least one host".into());
            return nodes.first().map(drop).ok_or_else(none);
        };
        let wanted = first.as_str().to_lowercase();
        let likeness =
            |node: &NodeName| strsim::jaro_winkler(&wanted, &node.as_str().to_lowercase());
        let mut alike: Vec<_> = self.records.keys().map(|node| (likeness(node), node)).collect();
        alike.retain(|&(likeness, node)| likeness > 0.8 && !nodes.contains(node));
        alike.sort_by(|a, b| b.0.total_cmp(&a.0));
        let hint = match text::list(alike.iter().take(MAX_SUGGESTIONS).map(|(_, node)| node)) {
            none if none.is_empty() => "`railsight status --all` lists those that have".into(),
            names => format!("Did you mean {names}?"),
        };
        let names = text::list(unknown);
        Err(Refusal::NotFound(format!("no host named {names} has ever reported. {hint}")))
    }

    fn resolution_for(&self, hosts: u64, span: Duration) -> Result<Resolution, Refusal> {
        let kept = self.policy.retention.latency;
        if span < Duration::from_secs(1) || span > kept.0.max(USUAL_WINDOW) {
            return Err(Refusal::Invalid(format!(
                "since: from 1s to {kept}, which is retention.latency"
            )));
        }
        let longest = |resolution: Resolution| resolution.step() * (MAX_PERIODS / hosts) as u32;
        if span <= longest(Resolution::Fine).min(Resolution::FINE_FOR) {
            Ok(Resolution::Fine)
        } else if span <= longest(Resolution::Hourly) {
            Ok(Resolution::Hourly)
        } else {
            let longest = Period(longest(Resolution::Hourly));
            Err(Refusal::Invalid(format!("since: at most {longest} for {hosts} hosts")))
        }
    }

    /// `resolved` are the findings that ended since the inquiry's history began.
    pub(crate) fn inquire(&self, inquiry: &mut Inquiry, resolved: &[Finding], mut jams: Vec<Jam>) {
        let mut findings = self.ledger.unresolved();
        // One may have resolved between the two reads.
        findings.retain(|open| resolved.iter().all(|ended| ended.id != open.id));
        findings.extend(resolved);
        let watches = self.watches();
        let hosts = LazyCell::new(|| self.hosts_by_adapter().collect::<HashMap<_, _>>());
        let host_of = |guid| hosts.get(&guid).map(ToString::to_string);
        jams.extend(watches.iter().flat_map(|watch| watch.jams(host_of)));
        let crossings = Crossings::new(self, MAX_SEARCHES);
        let paths_of = |subject: &Subject| crossings.paths_of(subject);
        inquiry.weigh(
            &findings,
            jams,
            &Surroundings { fabric: &self.fabric, atlas: self.atlas(), paths_of: &paths_of },
        );
        inquiry.read_bandwidth(self.outlook(inquiry.window.until));
        self.note_unwatched(inquiry);
    }

    fn hosts_by_adapter(&self) -> impl Iterator<Item = (Guid, &NodeName)> {
        let nics = self
            .fabric
            .hosts
            .values()
            .flat_map(|host| host.probed_nics().map(move |nic| (host, nic)));
        nics.filter_map(|(host, nic)| Some((nic.rdma.as_ref()?.node_guid?, &host.name)))
    }

    fn note_unwatched(&self, inquiry: &mut Inquiry) {
        let hosts: Vec<_> =
            inquiry.job.nodes().filter_map(|node| self.fabric.hosts.get(node)).collect();
        let is_unswept = |nic: &Nic| {
            let port = nic.rdma.as_ref();
            port.is_some_and(|port| {
                port.technology == Transport::InfiniBand && port.subnet.is_none()
            })
        };
        if hosts.iter().copied().flat_map(Host::probed_nics).any(is_unswept) {
            inquiry.note_unwatched(
                "nobody sweeps their subnet, so its errors and congestion are not read".into(),
            );
        }
        let nics = hosts.iter().flat_map(|host| host.probed_nics().map(|nic| host.nic_id(nic)));
        let unprobed = self.atlas().unprobed_uplinks(nics).into_iter();
        let unprobed = unprobed.map(|link| Subject::Link { ends: link.ends.into() });
        let unprobed = unprobed.filter(|link| inquiry.job.uses(link, &self.fabric)).count();
        if unprobed > 0 {
            let uplinks = text::count(unprobed, "uplink");
            inquiry.note_unwatched(format!("no probe is known to cross {uplinks} of their leaves both ways; see `railsight coverage`"));
        }
        let mut tracks = hosts.iter().flat_map(|host| self.measurements.tracks_from(&host.name));
        if tracks.any(|track| !track.path.route.transport.is_rdma()) {
            inquiry
                .note_unwatched("probes over UDP say nothing of RDMA's own queues and NICs".into());
        }
    }
}
