use std::sync::mpsc;

use railsight_model::ib::{LinkRate, LinkSpeed, LinkWidth, Mtu, VirtualLane};

use super::*;

const INVALID: Option<Option<Status>> = Some(Some(Status::INVALID_VALUE));

#[test]
fn a_port_becomes_active_only_by_way_of_armed_and_with_its_far_end() {
    let mut bench = Bench::cold();
    let mut set = |port, state| bench.change(port, |info| info.set_state(state)).err();
    assert_eq!(set(port(3, 3), PortState::ACTIVE), INVALID);
    assert_eq!(set(port(3, 3), PortState::ARMED), None);
    assert_eq!(set(port(3, 3), PortState::ARMED), INVALID);
    assert_eq!(set(port(3, 3), PortState::ACTIVE), INVALID);
    assert_eq!(set(port(4, 4), PortState::ARMED), None);
    assert_eq!(set(port(3, 3), PortState::ACTIVE), None);
    assert_eq!(set(port(3, 2), PortState::ARMED), INVALID, "it has no cable");
}

#[test]
fn a_refused_set_changes_nothing() {
    let mut bench = Bench::running();
    bench.fabric.set_mtu_cap(HOSTS[1], Mtu::BYTES_2048);
    bench.fabric.set_lane_cap(HOSTS[1], 2);
    let before = bench.fabric.port_info(HOSTS[1]);
    let mistakes: [fn(&mut PortInfo) -> &mut PortInfo; 7] = [
        |info| info.set_neighbour_mtu(5),
        |info| info.set_operational_vls(3),
        |info| info.set_lid(Lid::FIRST_MULTICAST),
        |info| info.set_lmc(2),
        |info| info.set_master_lid(Lid(0)),
        |info| info.set_speeds_enabled(8),
        |info| info.set_physical_state(PhysicalState::LINK_UP),
    ];
    for mistake in mistakes {
        assert_eq!(bench.change(HOSTS[1], |info| mistake(info.set_master_sl(3))).err(), INVALID);
    }
    bench.change(HOSTS[1], |info| info.set_operational_vls(0).set_client_reregister(true)).unwrap();
    assert_eq!(bench.fabric.port_info(HOSTS[1]), before);
    let counts = bench.fabric.counts();
    assert_eq!((counts.refused, counts.reregistrations), (7, [(HOSTS[1], 1)].into()));
}

#[test]
fn a_link_that_bounces_returns_to_initialize_and_is_flagged() {
    let mut bench = Bench::running();
    assert!(!bench.fabric.switch_info(SWITCHES[1]).port_state_changed());
    bench.fabric.unlink(port(4, 3));
    assert_eq!(bench.fabric.port_info(port(5, 4)).state(), PortState::DOWN);
    bench.fabric.relink(port(5, 4));
    assert_eq!(bench.fabric.port_info(port(4, 3)).state(), PortState::INITIALIZE);
    assert_eq!(bench.fabric.topology().links().count(), 5);
    let info = SwitchInfo(bench.get(SWITCHES[1], AttributeId::SWITCH_INFO, 0).unwrap());
    assert!(info.port_state_changed());
    let after = bench.set(SWITCHES[1], AttributeId::SWITCH_INFO, 0, info.0).unwrap();
    assert!(!SwitchInfo(after).port_state_changed());
}

#[test]
fn a_disabled_port_stays_down_until_it_is_told_to_poll() {
    let mut bench = Bench::running();
    bench.change(port(4, 1), |info| info.set_physical_state(PhysicalState::DISABLED)).unwrap();
    bench.fabric.power_cycle(HOSTS[1].node);
    assert!(!bench.fabric.port_info(HOSTS[1]).is_up());
    bench.change(port(4, 1), |info| info.set_physical_state(PhysicalState::POLLING)).unwrap();
    let info = bench.fabric.port_info(HOSTS[1]);
    assert_eq!((info.state(), info.lid()), (PortState::INITIALIZE, Lid(0)));
}

#[test]
fn every_rate_reads_back() {
    let fabric = Bench::cold().fabric;
    for speed in LinkSpeed::ALL.iter().copied().filter(|&speed| speed != LinkSpeed::Fdr10) {
        let rate = LinkRate { width: LinkWidth::X2, speed };
        fabric.set_rate(HOSTS[1], rate);
        assert_eq!(fabric.port_info(port(4, 1)).rate(&fabric.port_info(port(4, 0))), Some(rate));
    }
}

#[test]
fn a_trap_repeats_until_it_is_repressed() {
    let mut bench = Bench::running();
    bench.fabric.unlink(HOSTS[1]);
    let traps = bench.traps(SECOND);
    assert!(traps.len() > 2 && traps.iter().all(|trap| *trap == traps[0]));
    let (from, trap) = &traps[0];
    let notice = Notice(trap.attribute());
    assert_eq!((notice.number(), notice.switch()), (TrapNumber::LINK_STATE_CHANGED, Lid(5)));
    bench.port.respond(*from, &trap.response(Status::OK), Mad::BYTES).unwrap();
    assert_eq!(bench.traps(SECOND), []);

    bench.fabric.change_faults(|faults| faults.suppress_traps = true);
    bench.fabric.relink(HOSTS[1]);
    assert_eq!(bench.traps(SECOND), []);
}

#[test]
fn a_new_manager_and_a_new_description_are_reported() {
    let mut bench = Bench::running();
    let mut other = bench.fabric.attach(HOSTS[1]);
    other.claim_for_manager().unwrap();
    bench.fabric.describe(HOSTS[2].node, "renamed");
    let notices = bench.traps(SECOND / 100).into_iter().map(|(_, trap)| Notice(trap.attribute()));
    let told: Vec<_> = notices.map(|notice| (notice.number().0, notice.lid().0)).collect();
    assert_eq!(told, [(144, 2), (144, 3)]);
    let description = bench.get(HOSTS[2].node, AttributeId::NODE_DESCRIPTION, 0).unwrap();
    assert_eq!(NodeDescription(description).text(), "renamed");
}

#[test]
fn each_protection_level_shows_a_stranger_less() {
    for (level, seen) in [(0, Ok(Key(7))), (1, Ok(Key::NONE)), (2, Err(None)), (3, Err(None))] {
        let mut bench = Bench::running();
        bench.change(HOSTS[1], |info| info.set_m_key(Key(7)).set_m_key_protection(level)).unwrap();
        let info = bench.get(HOSTS[1].node, AttributeId::PORT_INFO, 0);
        assert_eq!(info.map(|info| PortInfo(info).m_key()), seen);
        assert_eq!(bench.set(HOSTS[1].node, AttributeId::PKEY_TABLE, 0, [0; 64]), Err(None));
        assert_eq!(bench.fabric.port_info(HOSTS[1]).m_key_violations(), 1 + u16::from(level / 2));
        assert_eq!(Notice(bench.traps(SECOND)[0].1.attribute()).number(), TrapNumber::BAD_M_KEY);
    }
}

#[test]
fn a_lease_runs_out_after_a_violation_unless_the_owner_shows_up() {
    for (owner_shows_up, protection) in [(true, 2), (false, 0)] {
        let mut bench = Bench::running();
        let protect: fn(&mut PortInfo) -> &mut PortInfo =
            |info| info.set_m_key(Key(7)).set_m_key_protection(2).set_m_key_lease_period(10);
        bench.change(HOSTS[1], protect).unwrap();
        bench.fabric.run_for(60 * SECOND);
        assert_eq!(bench.get(HOSTS[1].node, AttributeId::NODE_INFO, 0), Err(None));
        if owner_shows_up {
            bench.m_key = Key(7);
            bench.get(HOSTS[1].node, AttributeId::NODE_INFO, 0).unwrap();
        }
        bench.fabric.run_for(10 * SECOND);
        assert_eq!(bench.fabric.port_info(HOSTS[1]).m_key_protection(), protection);
    }
}

#[test]
fn a_higher_top_puts_garbage_in_force() {
    let mut bench = Bench::running();
    let (tell, writes) = mpsc::channel();
    bench.fabric.on_table_write(move |_, write| tell.send(write.lids().count()).unwrap());
    assert_eq!(bench.fabric.tables().of(SWITCHES[0]).get(Lid(70)), None);
    let mut set_top = |top| {
        bench.set(
            SWITCHES[0],
            AttributeId::SWITCH_INFO,
            0,
            SwitchInfo::default().set_linear_top(top).0,
        )
    };
    assert_eq!(set_top(Lid::FIRST_MULTICAST).err(), INVALID);
    set_top(Lid(70)).unwrap();
    let tables = bench.fabric.tables();
    assert!(tables.of(SWITCHES[0]).get(Lid(70)).is_some());
    assert_eq!(tables.of(SWITCHES[0]).get(Lid(71)), None);
    assert_eq!(writes.try_iter().collect::<Vec<_>>(), [64]);
}

#[test]
#[should_panic = "a loop on the way"]
fn the_hook_sees_a_loop_as_it_forms() {
    let mut bench = Bench::running();
    bench.fabric.on_table_write(|hardware, write| {
        let has_loop = write.lids().any(|lid| hardware.forwarding_loop(lid).is_some());
        assert_eq!(has_loop, matches!(hardware.trace(HOSTS[0], Lid(2)), Err(Astray::Loop(_))));
        assert!(!has_loop, "a loop on the way");
    });
    let mut block = bench.get(SWITCHES[1], AttributeId::LINEAR_FORWARDING, 0).unwrap();
    block[2] = 4;
    bench.set(SWITCHES[1], AttributeId::LINEAR_FORWARDING, 0, block).unwrap();
}

#[test]
fn multicast_follows_the_masks_and_a_ring_is_a_loop() {
    let mut bench = Bench::running();
    let mut receivers = |masks: [u16; 3]| {
        for (switch, mask) in SWITCHES.into_iter().zip(masks) {
            let block = MulticastBlock([mask; 32]).into();
            bench.set(switch, AttributeId::MULTICAST_FORWARDING, 0, block).unwrap();
        }
        bench.fabric.multicast_receivers(HOSTS[0], Lid(0xc001))
    };
    assert_eq!(receivers([0b11010, 0b10010, 0b01010]), Ok(vec![HOSTS[1], HOSTS[2]]));
    assert_eq!(receivers([0b11000, 0b01000, 0b00010]), Ok(vec![HOSTS[2], HOSTS[2]]));
    assert!(receivers([0b11010; 3]).is_err());
}

#[test]
fn options_are_refused_by_a_device_that_lacks_them() {
    let mut bench = Bench::cold();
    let (switch, lanes) = (SWITCHES[0], [VirtualLane(1); 16]);
    let all_inputs = SlToVlTable::ALL_INPUTS | 3;
    let mut attempt = |features: Features| {
        bench.fabric.change_features(switch, |old| *old = features);
        let mapped =
            bench.set(switch, AttributeId::SL_TO_VL, all_inputs, SlToVlTable(lanes).into());
        let adaptive = bench.get(switch, AttributeId::ADAPTIVE_ROUTING_INFO, 0);
        (mapped.is_ok(), adaptive.ok().map(|info| info[3]))
    };
    let plain = Features::default();
    assert_eq!(attempt(plain), (false, None));
    let equipped = Features { optimised_sl_to_vl: true, adaptive_routing: Some(true), ..plain };
    assert_eq!(attempt(equipped), (true, Some(1)));
    assert_eq!(bench.fabric.sl_to_vl(PortNumber(4), port(3, 3)), lanes);
    assert_ne!(bench.fabric.sl_to_vl(PortNumber(4), port(3, 1)), lanes);
}

#[test]
fn a_table_ends_at_its_cap() {
    let mut bench = Bench::cold();
    for (id, last, beyond) in [
        (AttributeId::PKEY_TABLE, 3, 4),
        (AttributeId::PKEY_TABLE, 1 << 16, 1 << 16 | 1),
        (AttributeId::ARBITRATION, 3 << 16 | 1, 4 << 16 | 1),
        (AttributeId::LINEAR_FORWARDING, 767, 768),
        (AttributeId::MULTICAST_FORWARDING, 31, 32),
        (AttributeId::MULTICAST_FORWARDING, 0, 1 << 28),
    ] {
        let written = bench.set(SWITCHES[0], id, last, [1; 64]).unwrap();
        assert_eq!((written[0], bench.get(SWITCHES[0], id, last)), (1, Ok(written)));
        assert_eq!(bench.set(SWITCHES[0], id, beyond, [1; 64]).err(), INVALID);
    }
}
