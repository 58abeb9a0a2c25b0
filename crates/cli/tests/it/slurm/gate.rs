use nix::sys::signal::Signal;

use super::site::Site;
use crate::errors::assert_could_not_run;
use crate::support::assert_mentions;
use crate::support::cluster::Home;
use crate::support::process::run;

const HOOKS: &str = "PrologSlurmctld=HOME/hooks/prolog-slurmctld\nProlog=HOME/hooks/prolog";
const DONE: &str = "JobState=COMPLETED";

#[test]
fn the_gate_warns_at_first_and_then_requeues_a_bounded_number_of_times() {
    let site = Site::start("", HOOKS);
    site.measure(&["n3"], 30.0, 0);
    let placed = site.submit("-w \"$($R place --count 2 --among 'n[1-4]' --nodelist)\"", "true");
    let [slow, unknown] = ["n1,n3", "n2,n4"].map(|it| site.submit(&format!("-w {it}"), "true"));
    let placed_job = site.wait_for_job(&placed, DONE);
    assert!(placed_job.contains(" NodeList=n[1-2]") && !placed_job.contains("AdminComment"));
    let warning = ["Restarts=0", "AdminComment=railsight: warning: n1 <-> n3: 30"];
    assert_mentions(&site.wait_for_job(&slow, DONE), &warning);
    assert_mentions(&site.wait_for_job(&unknown, DONE), &["railsight: not measured: "]);
    assert_mentions(&site.sh("cat hooks.log"), &[&format!("job {slow} on n[1,3]: warning")]);

    assert_mentions(&site.run(&format!("$R explain --job {slow}")).stdout, &["YES: ", "n3"]);
    assert_could_not_run(&site.run("$R explain --job 999"), &["job 999", "Invalid job id"]);
    assert_could_not_run(&site.run("$R explain --job a --scheduler slurm"), &["such as 123"]);

    site.configure("gate = 'requeue'\nmax_requeues = 2");
    let slow = site.submit("--hold -w n1,n3", "true");
    assert_could_not_run(&site.run(&format!("$R explain --job {slow}")), &["has not started"]);
    site.sh(&format!("scontrol update job {slow} AdminComment=theirs; scontrol release {slow}"));
    let demanding = site.submit("--array 4 -w n1,n2 --comment 'x min-busbw=200GB/s'", "true");
    for count in 1..=2 {
        for (job, kept) in [(&slow, "theirs "), (&demanding, "")] {
            site.wait_for_job(job, &format!("Restarts={count}"));
            let why = format!("AdminComment={kept}railsight: requeued ({count} of 2): ");
            assert_mentions(
                &site.wait_for_job(job, "JobState=PENDING"),
                &[&why, "below the floor"],
            );
            if count == 1 {
                let comment = format!("$(squeue -hj {job} -O admin_comment:) appended");
                site.sh(&format!("scontrol update job {job} AdminComment=\"{comment}\""));
            }
            // Spares the two minutes for which Slurm keeps a requeued job back.
            site.sh(&format!("scontrol update job {job} StartTime=now"));
        }
    }
    for job in [&slow, &demanding] {
        let done = site.wait_for_job(job, DONE);
        assert_mentions(&done, &["Restarts=2", "started after 2 requeues", " appended"]);
        assert_eq!(done.matches("railsight: ").count(), 1, "{done}");
    }
    let explained = site.run(&format!("$R explain --job {demanding}_4"));
    assert_mentions(&explained.stdout, &["2 hosts"]);
}

#[test]
fn no_job_is_killed_or_kept_back_for_what_we_do_not_know() {
    let mut site = Site::start("", HOOKS);
    site.measure(&["n3"], 30.0, 0);
    site.configure("gate = 'requeue'\ndeadline = '1s'");
    let runs_at_once = |site: &Site, options: &str, phrase: &str| {
        let job = site.wait_for_job(&site.submit(options, "true"), DONE);
        assert_mentions(&job, &["Restarts=0", phrase]);
    };
    site.server.signal(Signal::SIGSTOP);
    runs_at_once(&site, "-w n1,n3", "not checked: the server did not answer within 1s");
    site.server.signal(Signal::SIGCONT);

    site.configure("gate = 'requeue'\ndeadline = '20s'");
    runs_at_once(&site, "-w n1,n3 --no-requeue", "started, since it cannot be requeued");
    let fixed = "AdminComment=railsight: the comment's floor is ignored: write min-busbw=100GB/s; ";
    runs_at_once(&site, "-w n2,n4 --comment min-busbw=fast", fixed);
    site.measure(&["n4"], 30.0, 5 * 24);
    runs_at_once(&site, "-w n1,n4", "not measured: n1 <-> n4: 30");
    assert_eq!(site.sh("srun -w n1,n3 echo ran"), "ran\nran");
    site.configure("gate = 'requeue'\npartitions = ['other']");
    runs_at_once(&site, "-w n1,n3", "");
    site.configure("gate = 'requeu'");
    runs_at_once(&site, "-w n1,n3", "");
    assert_mentions(&site.sh("cat hooks.log"), &["the job runs unchecked", "`requeu`"]);

    site.server.kill();
    site.configure("gate = 'requeue'");
    runs_at_once(&site, "-w n1,n3", "not checked: cannot reach the server");
    site.configure("gate = 'requeue'\nserver_down = 'requeue'");
    let job = site.submit("-w n1,n2", "true");
    assert_mentions(&site.wait_for_job(&job, "Restarts=1"), &["(1 of 3): cannot reach the server"]);

    site.sh("rm hooks/common.sh");
    runs_at_once(&site, "-w n1,n3", "");
    assert_eq!(site.sh("sinfo -hR"), "");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let home = Home::new();
    for (line, phrase) in [
        ("deadline = '5m'", "slurm.deadline must be from 1s to 20s"),
        ("max_requeues = 9", "slurm.max_requeues must be from 0 to 4"),
        ("reserve_for = '1s'", "slurm.reserve_for must be from 1m to 1d"),
        ("drain_on = ['agent_silent']", "`agent_silent` cannot drain a node"),
        ("drain = 'yes'", "dry-run"),
    ] {
        home.write("bad.toml", format!("[slurm]\n{line}"));
        assert_could_not_run(&run(&mut home.railsight("check-config bad.toml")), &[phrase]);
    }
    assert_could_not_run(&run(&mut home.railsight("slurm gate")), &["SLURM_JOB_ID is not set"]);
}
