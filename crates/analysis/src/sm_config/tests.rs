use railsight_formats::{opensm_conf, partitions};

use super::*;

#[track_caller]
fn assert_warnings(found: Vec<Diagnosis>, expected: &[&str]) {
    let warned: Vec<_> = found.iter().filter(|d| d.severity > Severity::Info).collect();
    assert_eq!(warned.len(), expected.len(), "{found:#?}");
    for (diagnosis, phrase) in warned.into_iter().zip(expected) {
        assert!(format!("{diagnosis:?}").contains(phrase), "no `{phrase}` in {diagnosis:#?}");
    }
}

fn options(text: &str) -> Vec<Diagnosis> {
    lint_options("opensm.conf", &opensm_conf::review(text).unwrap())
}

fn rules(text: &str) -> Vec<Diagnosis> {
    lint_partitions("partitions.conf", &partitions::review(text).unwrap())
}

#[test]
fn options_that_opensm_would_ignore_are_named_with_their_lines() {
    assert_warnings(options("lmc 0\npriority 15\n"), &["Line 2"]);
    assert_warnings(options("lmc 0\nsweep_intreval 5\n"), &["Write `sweep_interval`"]);
    assert_warnings(options("routing_engine ftre\n"), &["no routing engine `ftre`"]);
    assert_warnings(options("sweep_interval 0\nsweep_on_trap FALSE\n"), &["never sweeps"]);
}

#[test]
fn ftree_needs_roots_and_one_lid_a_port() {
    assert_warnings(options("routing_engine ftree\n"), &["fall back to minhop"]);
    assert_warnings(options("routing_engine ftree,updn\n"), &["fall back to updn"]);
    assert_warnings(options("routing_engine ftree\nroot_guid_file /r\n"), &[]);
    assert_warnings(options("routing_engine ftree\nroot_guid_file /r\nlmc 2\n"), &["`lmc 2`"]);
}

#[test]
fn nvidia_s_options_are_no_mistake() {
    let text = "routing_engine ar_updn\nvs_max_outstanding_mads 9\nforce_link_speed_ext2 7\n\
                m_key_per_port TRUE\n";
    assert_warnings(options(text), &[]);
}

#[test]
fn no_finding_holds_a_key() {
    let found = format!("{:?}", options("m_key 0x5ec2e7\nsm_kye 0x5ec2e7\nsm_ky 0x5ec2e7\n"));
    assert!(found.contains("M_Key") && found.contains("sm_ky"), "{found}");
    assert!(!found.contains("5ec2e7") && !found.contains(&0x5ec2e7.to_string()), "{found}");
}

#[test]
fn isolation_needs_a_default_partition_of_limited_members() {
    let tenant = "research=0x8001, defmember=full : 0x11, 0x12;";
    let open = "Default=0x7fff, ipoib, defmember=full : ALL;";
    assert_warnings(rules(&format!("{open}\n{tenant}")), &["research=0x0001 on line 2"]);
    assert_warnings(rules(&format!("Default=0x7fff : ALL, SELF=full;\n{tenant}")), &[]);
    assert_warnings(rules(tenant), &[]);
    assert_warnings(rules(open), &[]);
}

#[test]
fn a_partition_needs_a_full_member_and_somebody_to_talk_to() {
    assert_warnings(rules("a=0x8001 : 0x11, 0x12;"), &["are limited"]);
    assert_warnings(rules("a=0x1 : 0x11=full, ALL;"), &["are limited"]);
    assert_warnings(rules("a=0x1 : 0x11, 0x12=fu"), &[]);
    assert_warnings(rules("a=0x1 : ;"), &["no members"]);
    assert_warnings(rules("a=0x1 : 0x11=full;"), &["one port"]);
    assert_warnings(rules("a=0x1 : ALL, 0x11=full;"), &[]);
}
