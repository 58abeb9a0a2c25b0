use nix::sys::signal::Signal;

use super::site::Site;
use crate::errors::assert_could_not_run;
use crate::support::assert_mentions;

const RESERVATIONS: &str = "scontrol --oneliner show reservations";

#[test]
fn only_an_idle_node_is_reserved_for_a_time_and_jobs_wait_for_its_release() {
    let site = Site::start("", "");
    // It has one CPU of the two.
    site.wait_for_job(&site.submit("-w n1", "sleep 600"), "JobState=RUNNING");
    site.sh("scontrol update NodeName=n3 State=DRAIN Reason=fan
             scontrol create reservation ReservationName=theirs Nodes=n4 StartTime=now Duration=9 Users=root");
    for node in ["n1", "n3", "n4"] {
        let refusal = site.run(&format!("RAILSIGHT_NODE={node} hooks/reserve"));
        assert_eq!(refusal.code, Some(1), "{refusal:#?}");
        assert_mentions(&refusal.stdout, &["is not free"]);
    }
    assert_could_not_run(&site.run("$R slurm reserve n9"), &["a node named n9"]);
    assert!(!site.sh(RESERVATIONS).contains("railsight"));

    site.configure("reserve_for = '90s'");
    site.sh("export RAILSIGHT_NODE=n2; hooks/reserve; hooks/reserve");
    assert_mentions(&site.sh(RESERVATIONS), &["railsight-bench-n2", "Duration=00:02:00"]);
    let job = site.submit("-w n2", "true");
    site.wait_for_job(&job, "JobState=PENDING Reason=ReqNodeNotAvail");
    site.sh("export RAILSIGHT_NODE=n2; hooks/release; hooks/release");
    site.wait_for_job(&job, "JobState=COMPLETED");
    assert_mentions(&site.sh(RESERVATIONS), &["theirs"]);
}

#[test]
fn a_scheduled_pass_measures_idle_nodes_and_leaves_a_jobs_node_alone() {
    let site = Site::start("[bandwidth]\nschedule = '1s'\nstream_time = '100ms'", "");
    site.wait_for_job(&site.submit("-w n1", "sleep 600"), "JobState=RUNNING");
    site.home
        .write("agent.toml", "[runner]\nreserve = ['hooks/reserve']\nrelease = ['hooks/release']");
    let agents = ["n1", "n2", "n3"].map(|node| {
        site.daemon(&format!(
            "$R agent --node {node} --listen 127.0.0.1:0 --transport udp --config agent.toml"
        ))
    });
    site.wait_for(RESERVATIONS, "railsight-bench-n2");
    site.wait_for("$R matrix n2 n3", "tcp_stream");
    let passes = "curl -s --noproxy '*' -H \"Authorization: Bearer $(cat data/token)\" \
                  http://127.0.0.1:5028/api/v1/bench/passes";
    site.wait_for(passes, "n1 is not free: Slurm has it as");
    assert!(!site.run("$R matrix n1").stdout.contains("tcp_stream"));
    agents.iter().for_each(|agent| agent.signal(Signal::SIGTERM));
    site.wait_for(RESERVATIONS, "No reservations");
}
