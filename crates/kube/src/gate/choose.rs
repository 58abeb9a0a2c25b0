//! Choosing a Node for each waiting Pod of a gang: Kubernetes says which are free, and the server
//! which of those pass.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use railsight_api::{Client, ClientError, PlaceRequest};
use railsight_model::{Period, Placement, ReasonKind, Requirement, text};

use super::fit::{Ledger, requests};
use super::gang::{Gang, Wish};
use super::matching::assign;
use super::{NODE, PREFIX, SERVER_AWAY, Wait};
use crate::mirror::Objects;
use crate::objects::{Node, NodeSpec, Pod};
use crate::quantity::Amounts;

/// As many as the server takes.
const MAX_CANDIDATES: usize = 8192;
/// Each costs a request, in every round.
const MAX_NEWCOMERS_TRIED: usize = 32;
const REASONS_SHOWN: usize = 3;
/// The server's default for `bandwidth.fresh_for`.
const USUAL_MAX_AGE: Period = Period::from_secs(86_400);
/// The server takes no more than ten years.
const LONGEST_MAX_AGE: Period = Period::from_secs(3650 * 86_400);

pub(super) type Plan<'a> = Vec<(&'a Pod, String)>;

pub(super) struct Chooser<'a> {
    pub server: &'a Client,
    pub nodes: &'a Objects<NodeSpec>,
    pub wish: &'a Wish,
    /// Nodes that share its value are near each other.
    pub leaf_label: Option<&'a str>,
    /// Of the gang's oldest released Pod.
    pub age: Duration,
}

impl Chooser<'_> {
    /// For a gang of which nothing is released.
    pub(super) async fn place<'p>(
        &self,
        gang: &Gang<'p>,
        ledger: &Ledger,
    ) -> Result<Plan<'p>, Wait> {
        // Each share gets a Node. Pods differ where Kueue has given each a selector of its own.
        let (mut shares, mut choices) = (Vec::new(), Vec::new());
        let kinds = alike(&gang.waiting);
        for pods in &kinds {
            let own = pods.chunks(self.wish.pods_per_node);
            let fullest = &pods[..pods.len().min(self.wish.pods_per_node)];
            let free = self.free(ledger, fullest, own.len(), |_| true)?;
            shares.extend(own.map(|pods| (pods, choices.len())));
            choices.push(free.into_iter().map(Node::name).collect::<HashSet<_>>());
        }
        let fitting: Vec<_> = shares.iter().map(|&(_, kind)| &choices[kind]).collect();
        let free: BTreeSet<_> = choices.iter().flatten().copied().collect();
        let mut free = Vec::from_iter(free);
        free.truncate(MAX_CANDIDATES);
        if assign(&fitting, &free).is_none() {
            let message = format!(
                "it needs {}, and its Pods compete for the same free ones; {PREFIX}pods-per-node lets them share",
                text::count(shares.len(), "Node")
            );
            return Err(Wait { reason: "TooFewNodes", message });
        }

        let best = self.passing(shares.len(), &free).await?;
        let mut chosen: Vec<_> = best.nodes.iter().map(|node| node.as_str()).collect();
        // Neighbouring ranks get neighbouring Nodes.
        chosen.sort_by_cached_key(|name| (self.leaf_of(name), text::natural_key(name)));
        let seats = match assign(&fitting, &chosen) {
            Some(seats) => seats,
            // The best set does not suit the Pods. Try one that does, and is as like it as can be.
            None => {
                let unfit = unfit(&best);
                free.sort_by_key(|name| (!chosen.contains(name), unfit.contains(*name)));
                let seats = assign(&fitting, &free).unwrap_or_default();
                self.passing(shares.len(), &seats).await?;
                seats
            }
        };
        let pairs = shares.iter().zip(seats);
        Ok(pairs.flat_map(|((pods, _), node)| pods.iter().map(|&pod| (pod, node.into()))).collect())
    }

    /// For Pods whose fellows are released: after a crash, or in the place of one that failed.
    pub(super) async fn join<'p>(
        &self,
        gang: &Gang<'p>,
        ledger: &Ledger,
    ) -> Result<Plan<'p>, Wait> {
        let (mut ledger, mut plan) = (ledger.clone(), Plan::new());
        let mut held = BTreeMap::<String, usize>::new();
        gang.nodes_held().for_each(|node| *held.entry(node.into()).or_default() += 1);
        let mut pods = gang.waiting.clone();
        pods.sort_by_key(|pod| pod.annotation(NODE).is_none());
        let mut is_away = false;
        for pod in pods {
            let amounts = requests(&pod.spec);
            let fits = |name: &&str| {
                let node = self.nodes.get(*name);
                held.get(*name).is_none_or(|&pods| pods < self.wish.pods_per_node)
                    && node.is_some_and(|node| ledger.objection(node, pod, &amounts).is_none())
            };
            // The annotation may be old, or copied from another Pod. It is taken on trust only
            // without the server, so that a release can be finished then.
            let mut promised = pod.annotation(NODE).filter(fits);
            if let Some(node) = promised.filter(|&node| !is_away && !held.contains_key(node)) {
                match self.ask_with(&held, node).await {
                    Ok(placement) if placement.shortfall.is_some() => promised = None,
                    Ok(_) => {}
                    Err(wait) if wait.reason == SERVER_AWAY => is_away = true,
                    Err(wait) => return Err(wait),
                }
            }
            let mut passed = promised.into_iter().chain(held.keys().map(String::as_str));
            let node = match passed.find(fits) {
                Some(node) => node.into(),
                None => self.newcomer(pod, &held, &ledger).await?,
            };
            ledger.claim(&node, &amounts);
            *held.entry(node.clone()).or_default() += 1;
            plan.push((pod, node));
        }
        Ok(plan)
    }

    async fn newcomer(
        &self,
        pod: &Pod,
        held: &BTreeMap<String, usize>,
        ledger: &Ledger,
    ) -> Result<String, Wait> {
        let mut free = self.free(ledger, &[pod], 1, |node| !held.contains_key(node.name()))?;
        let leaves: Vec<_> = held.keys().filter_map(|name| self.leaf_of(name)).collect();
        free.sort_by_cached_key(|node| {
            !self.leaf_of(node.name()).is_some_and(|it| leaves.contains(&it))
        });
        // One request shows which Nodes are unlikely to pass in any company.
        let all = free.iter().take(MAX_CANDIDATES).map(|node| node.name());
        let mut last = self.ask_for(self.aged(), 1, all.collect()).await?;
        let unfit = unfit(&last);
        free.sort_by_key(|node| unfit.contains(node.name()));
        for node in free.iter().take(MAX_NEWCOMERS_TRIED) {
            last = self.ask_with(held, node.name()).await?;
            if last.shortfall.is_none() {
                return Ok(node.name().into());
            }
        }
        let fellows = text::list(held.keys());
        last.shortfall = Some(format!("no free Node was found to pass the gate with {fellows}"));
        Err(refusal(&last))
    }

    /// Whether `node` passes together with those that the gang holds.
    async fn ask_with(
        &self,
        held: &BTreeMap<String, usize>,
        node: &str,
    ) -> Result<Placement, Wait> {
        let set: Vec<_> = held.keys().map(String::as_str).chain([node]).collect();
        // As it is first, since the server's own limit may be above the usual one.
        match self.ask(set.len(), set.clone()).await? {
            placement if placement.shortfall.is_none() => Ok(placement),
            _ => self.ask_for(self.aged(), set.len(), set).await,
        }
    }

    /// Busy Nodes are not measured, so what was fresh when the job began must still count.
    fn aged(&self) -> Requirement {
        let max_age = Period(self.wish.require.max_age.unwrap_or(USUAL_MAX_AGE).0 + self.age);
        Requirement { max_age: Some(max_age.min(LONGEST_MAX_AGE)), ..self.wish.require.clone() }
    }

    /// The Nodes that could take all of `pods`, which are alike, if there are `needed` of them.
    fn free(
        &self,
        ledger: &Ledger,
        pods: &[&Pod],
        needed: usize,
        is_open: impl Fn(&Node) -> bool,
    ) -> Result<Vec<&Node>, Wait> {
        let mut amounts = Amounts::default();
        pods.iter().for_each(|pod| amounts.add(&requests(&pod.spec)));
        let (mut free, mut objections) = (Vec::new(), BTreeMap::<_, usize>::new());
        for node in self.nodes.values().filter(|node| is_open(node)) {
            match ledger.objection(node, pods[0], &amounts) {
                Some(objection) => *objections.entry(objection).or_default() += 1,
                None => free.push(&**node),
            }
        }
        if free.len() >= needed {
            return Ok(free);
        }
        let mut message = format!(
            "it needs {}, and {} free",
            text::count(needed, "Node"),
            match free.len() {
                1 => "1 is".into(),
                free => format!("{free} are"),
            }
        );
        message.extend(objections.iter().map(|(why, nodes)| format!("; {nodes} {why}")));
        Err(Wait { reason: "TooFewNodes", message })
    }

    fn leaf_of(&self, node: &str) -> Option<&str> {
        self.nodes.get(node)?.label(self.leaf_label?)
    }

    async fn passing(&self, count: usize, among: &[&str]) -> Result<Placement, Wait> {
        let placement = self.ask(count, among.to_vec()).await?;
        if placement.nodes.len() == count { Ok(placement) } else { Err(refusal(&placement)) }
    }

    async fn ask(&self, count: usize, among: Vec<&str>) -> Result<Placement, Wait> {
        self.ask_for(self.wish.require.clone(), count, among).await
    }

    async fn ask_for(
        &self,
        require: Requirement,
        count: usize,
        among: Vec<&str>,
    ) -> Result<Placement, Wait> {
        let among = among.into_iter().map(Into::into).collect();
        let request = PlaceRequest { count, among, require };
        self.server.place(&request).await.map_err(unanswered)
    }
}

fn unanswered(error: ClientError) -> Wait {
    match error {
        ClientError::Refused { status: 400, message } => {
            Wait { reason: "InvalidAnnotation", message }
        }
        // The cause is not for every tenant to read.
        other => {
            tracing::debug!("{other}");
            let message = "railsight's server cannot be asked which Nodes pass".into();
            Wait { reason: SERVER_AWAY, message }
        }
    }
}

/// Sorted into those that ask the same of a Node.
fn alike<'p>(pods: &[&'p Pod]) -> Vec<Vec<&'p Pod>> {
    let mut kinds = Vec::<Vec<&Pod>>::new();
    for &pod in pods {
        match kinds.iter_mut().find(|kind| kind[0].spec == pod.spec) {
            Some(kind) => kind.push(pod),
            None => kinds.push(vec![pod]),
        }
    }
    kinds
}

fn unfit(placement: &Placement) -> HashSet<String> {
    let unfit = placement.excluded.iter().filter(|host| host.kind != ReasonKind::NotBest);
    unfit.map(|host| host.node.to_string()).collect()
}

fn refusal(placement: &Placement) -> Wait {
    let mut message = placement.shortfall.clone().unwrap_or_default();
    let unfit = placement.excluded.iter().filter(|host| host.kind != ReasonKind::NotBest);
    message
        .extend(unfit.take(REASONS_SHOWN).map(|host| format!("; {}: {}", host.node, host.reason)));
    Wait { reason: "NoSetPasses", message }
}
