//! The fixture is what `opensm -c` writes, without its comments.

use std::time::Duration;

use railsight_formats::opensm_conf::{Standing, read};
use railsight_model::Guid;
use railsight_model::ib::{Engine, Key, Lifetime, Lmc, PortQos, Priority, SmSettings};

use crate::{fixture, prefixed};

#[test]
fn opensm_s_defaults_are_ours_but_for_priority_and_patience() {
    let text = fixture("ib/opensm.conf");
    let pasted =
        prefixed("> ", &format!("[root@a ~]# cat opensm.conf\n{}", text.replace(' ', "\t ")));
    for reading in [text, pasted].map(|text| read(&text).unwrap()) {
        let (priority, master_patience) = (Priority::new(0), Duration::from_secs(40));
        assert_eq!(
            reading.settings,
            SmSettings { priority, master_patience, ..SmSettings::default() }
        );
        assert_eq!((reading.port, reading.root_guid_file, reading.warnings), (None, None, vec![]));
        assert_eq!(reading.partitions_file, Some("/etc/opensm/partitions.conf".into()));
        assert!(reading.ignored.len() > 100);
        assert!(reading.ignored.iter().all(|option| option.standing == Standing::Default));
    }
}

#[test]
fn every_setting_has_its_option() {
    let reading = read(
        "guid 0x21\nsm_inactive TRUE\nsm_priority 9\nm_key 0x10\nm_key_lease_period 60\n\
         m_key_protection_level 2\nsm_key 0x11\nsa_key=18\nsubnet_prefix 0x7\nlmc 3\nlmc_esp0 TRUE\n\
         sm_sl 4\npacket_life_time 0x14\nhead_of_queue_lifetime 10\nleaf_head_of_queue_lifetime 11\n\
         vl_stall_count 1\nleaf_vl_stall_count 2\nsubnet_timeout 12\nlocal_phy_errors_threshold 13\n\
         overrun_errors_threshold 14\nmax_op_vls 3\npart_enforce out\nallow_both_pkeys TRUE\n\
         routing_engine ftree,updn # in turn\nsweep_interval 0\nsminfo_polling_timeout 500\n\
         no_clients_rereg TRUE\nmax_wire_smps 32\ntransaction_timeout 50\ntransaction_retries 6\n",
    )
    .unwrap();
    let expected = SmSettings {
        priority: Priority::new(9),
        m_key: Key(16),
        m_key_lease_period: 60,
        m_key_protection_level: 2,
        sm_key: Key(17),
        sa_key: Key(18),
        subnet_prefix: 7,
        lmc: Lmc::new(3).unwrap(),
        lmc_on_switches: true,
        sm_sl: 4,
        switch_lifetime: Lifetime(20),
        head_of_queue_lifetime: Lifetime(10),
        leaf_head_of_queue_lifetime: Lifetime(11),
        vl_stall_count: 1,
        leaf_vl_stall_count: 2,
        subnet_timeout: Lifetime(12),
        local_phy_errors_threshold: 13,
        overrun_errors_threshold: 14,
        max_op_vls: 3,
        enforce_inbound: false,
        allow_both_pkeys: true,
        engine: Engine::Ftree,
        sweep_interval: None,
        master_patience: Duration::from_secs(2),
        client_reregister: false,
        smps_per_node: 32,
        transaction_timeout: Duration::from_millis(50),
        transaction_retries: 6,
        ..SmSettings::default()
    };
    assert_eq!((reading.settings, reading.ignored), (expected, vec![]));
    assert_eq!((reading.port, reading.is_inactive), (Some(Guid(0x21)), true));
}

#[test]
fn a_kind_of_port_has_the_general_qos_where_it_has_none() {
    let options = "qos_max_vls 4\nqos_vlarb_low 1:8, 2:16\nqos_ca_max_vls 0\nqos_swe_max_vls=2\n\
                   qos_swe_high_limit -1\nqos_ca_sl2vl 3,15,\n";
    let qos = read(&format!("qos TRUE\n{options}")).unwrap().settings.qos.unwrap();
    assert_eq!([&qos.adapter, &qos.switch, &qos.router].map(|port| port.max_lanes), [4, 2, 4]);
    assert_eq!(
        qos.switch.low.iter().map(|s| (s.lane.0, s.weight)).collect::<Vec<_>>(),
        [(1, 8), (2, 16)]
    );
    assert_eq!(qos.adapter.sl_to_vl.map(|lane| lane.0)[..3], [3, 15, 0]);
    assert_eq!(qos.switch.sl_to_vl, PortQos::default().sl_to_vl);

    let off = read(options).unwrap();
    let changed = off.ignored.iter().filter(|option| option.standing == Standing::Changed);
    assert_eq!(changed.map(|option| option.line).collect::<Vec<_>>(), [1, 2, 4, 6]);
    assert_eq!(off.settings.qos, None);
}

#[test]
fn nvidia_s_features_are_noticed() {
    let reading =
        read("routing_engine ar_updn\nsharp_enabled 2\npriority 7\nm_key_per_port FALSE").unwrap();
    assert!(reading.adaptive_routing && reading.sharp);
    assert_eq!(
        (reading.settings.engine, reading.settings.priority),
        (Engine::Auto, Priority::new(7))
    );
    assert_eq!(reading.warnings.iter().map(|w| w.line).collect::<Vec<_>>(), [Some(1), Some(3)]);
    assert_eq!(reading.ignored[0].standing, Standing::Unknown);

    let reading = read("routing_engine ar_ftree,updn\nar_mode 0\nsharp_enabled 1").unwrap();
    assert!(!reading.adaptive_routing && !reading.sharp);
    assert_eq!(reading.settings.engine, Engine::Updn);
}

#[test]
fn a_bad_value_gets_its_line() {
    let error = |line| read(&format!("# a\nqos TRUE\n{line}\n")).unwrap_err().to_string();
    assert_eq!(
        error("sm_priority 16"),
        "line 3: `sm_priority` takes a number from 0 to 15, not `16`"
    );
    for line in
        ["lmc", "lmc_esp0 true", "part_enforce yes", "qos_ca_vlarb_low 15:1", "qos_sl2vl 16"]
    {
        assert!(error(line).starts_with("line 3: "), "{line}");
    }
}

#[test]
fn a_key_is_neither_ignored_nor_shown() {
    for line in [
        "m_key 0x5ec2e7g",
        "m_key\n0x5ec2e7",
        "M_Key 0x5ec2e7",
        "smkey 0x5ec2e7",
        "sa_key0x5ec2e7",
        "sm1: m_key 0x5ec2e7",
        "lmc 0 m_key 0x5ec2e7",
        "m_key 0xffffffffffffffff",
        "m_key_per_port TRUE",
        "vs_key_enable 2",
    ] {
        let error = read(&format!("sm_sl 0\n{line}\n")).unwrap_err();
        assert!(error.line == Some(2) && !error.cause.contains("5ec2e7"), "{line}: {error}");
    }
    let reading =
        read("m_key 0x5ec2e7\nm_key 0x5ec2e70\nkey_mgr_seed 0x5ec2e7\n0x5ec2e7\na5ec2e7\n");
    assert!(!format!("{:?}", reading.unwrap()).contains("5ec2e7"));
}
