//! A job comes over the network, and is checked before any of it is acted on.

use railsight_model::{
    ByteSize, Collective, Inventory, Job, NcclRunner, NodeName, Period, Test, text,
};

const MAX_SIZES: usize = 64;
const MAX_SIZE: ByteSize = ByteSize(64 << 30);
const MAX_DEADLINE: Period = Period::from_secs(3600);

pub(super) fn job(job: &Job, node: &NodeName, inventory: &Inventory) -> Result<(), String> {
    let abilities =
        inventory.bench.as_ref().ok_or("bandwidth tests are turned off on this host")?;
    let own_end = match (job.lead.node == *node, job.follower.node == *node) {
        (true, false) => &job.lead,
        (false, true) => &job.follower,
        _ => return Err(format!("the job is not between {node} and another host")),
    };
    if let Some(nic) = own_end.nic.as_ref().filter(|nic| inventory.nic(nic).is_none()) {
        return Err(format!("{node} has no NIC `{}`", text::excerpt(nic.as_str())));
    }
    if job.deadline.0.is_zero() || job.deadline > MAX_DEADLINE {
        return Err(format!("the job's deadline must be above zero and at most {MAX_DEADLINE}"));
    }
    sizes(&job.sizes_bytes)?;
    match &job.test {
        Test::Nccl { runner, .. } if abilities.nccl != Some(*runner) => {
            Err((abilities.nccl_problem.clone())
                .unwrap_or_else(|| format!("{node} is not set up for the `{runner}` NCCL runner")))
        }
        Test::Nccl { runner, collectives, ranks_per_node } => {
            let gpus = inventory.gpus.len().max(1);
            if !(1..=gpus).contains(&(*ranks_per_node as usize)) {
                return Err(format!(
                    "the job has {ranks_per_node} ranks on a host with {}",
                    text::count(gpus, "GPU")
                ));
            }
            runnable(*runner, collectives)
        }
        Test::Stream(stream) if stream.dwell > MAX_DEADLINE => {
            Err(format!("the job sends each size for more than {MAX_DEADLINE}"))
        }
        Test::Stream(_) => Ok(()),
    }
}

fn sizes(sizes: &[u64]) -> Result<(), String> {
    let valid = (1..=MAX_SIZES).contains(&sizes.len())
        && sizes.is_sorted_by(|a, b| a < b)
        && sizes.iter().all(|size| (1..=MAX_SIZE.0).contains(size));
    valid
        .then_some(())
        .ok_or_else(|| format!("the job needs 1 to {MAX_SIZES} rising sizes from 1B to {MAX_SIZE}"))
}

fn runnable(runner: NcclRunner, collectives: &[Collective]) -> Result<(), String> {
    if !(1..=Collective::ALL.len()).contains(&collectives.len()) {
        return Err(format!("the job has {}", text::count(collectives.len(), "collective")));
    }
    let can_run = |collective: &Collective| match runner {
        NcclRunner::Own => Collective::RUNNABLE.contains(collective),
        NcclRunner::Launched => collective.is_nccl(),
    };
    match collectives.iter().find(|collective| !can_run(collective)) {
        Some(other) => Err(format!("the `{runner}` NCCL runner cannot run {other}")),
        None => Ok(()),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use railsight_model::{BenchAbilities, Contact, JobEnd, JobId, NicName};

    use super::*;

    pub(in crate::bench) fn launched_job() -> Job {
        let end =
            |name| JobEnd { node: NodeName::lossy(name), contact: Contact::default(), nic: None };
        Job {
            id: JobId(1),
            lead: end("a"),
            follower: end("b"),
            test: nccl(NcclRunner::Launched, Collective::AllReduce, 1),
            rail: None,
            sizes_bytes: vec![8, 128, 512 << 20],
            deadline: Period::from_secs(60),
            scheduled: false,
        }
    }

    fn nccl(runner: NcclRunner, collective: Collective, ranks_per_node: u32) -> Test {
        Test::Nccl { runner, collectives: vec![collective], ranks_per_node }
    }

    #[test]
    fn a_job_that_is_absurd_or_not_this_hosts_is_refused() {
        let abilities = BenchAbilities { nccl: Some(NcclRunner::Launched), ..Default::default() };
        let inventory = Inventory { bench: Some(abilities), ..Inventory::default() };
        let check = |change: &dyn Fn(&mut Job)| {
            let mut changed = launched_job();
            change(&mut changed);
            job(&changed, &NodeName::lossy("a"), &inventory)
        };
        let refused = |cause: &str, change: &dyn Fn(&mut Job)| {
            let error = check(change).unwrap_err();
            assert!(error.contains(cause), "{error}");
        };
        assert_eq!(check(&|_| ()), Ok(()));
        refused("not between a", &|job| job.lead.node = NodeName::lossy("c"));
        refused("not between a", &|job| job.follower = job.lead.clone());
        refused("no NIC `mlx5_9`", &|job| job.lead.nic = Some(NicName::lossy("mlx5_9")));
        refused("at most 1h", &|job| job.deadline = Period::from_secs(3601));
        for sizes in [vec![], vec![0], vec![8, 8], vec![u64::MAX], (1..=65).collect()] {
            refused("rising sizes", &|job| job.sizes_bytes = sizes.clone());
        }
        refused("`own`", &|job| job.test = nccl(NcclRunner::Own, Collective::AllReduce, 1));
        refused("9 ranks", &|job| job.test = nccl(NcclRunner::Launched, Collective::AllReduce, 9));
        refused("tcp_stream", &|job| {
            job.test = nccl(NcclRunner::Launched, Collective::TcpStream, 1)
        });
    }
}
