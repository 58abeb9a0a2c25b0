//! Several managers on one subnet.

use std::time::Duration;

use railsight_model::Lid;
use railsight_model::ib::{Key, LidRange, Lmc, SmState};
use railsight_sim::ib::Fabric;
use railsight_sim::shapes::Dice;
use railsight_subnet::manager::{Brief, Ending, Order};

use crate::support::{Lab, Sm, seconds, small_tree, with_priority};

#[track_caller]
fn assert_states(managers: &[&Sm], states: &[SmState]) {
    let found: Vec<_> = managers.iter().filter_map(|manager| manager.status().state).collect();
    assert_eq!(found, states);
}

#[test]
fn managers_that_start_together_elect_by_priority_and_then_guid() {
    for (seed, priorities, winner) in [(1, [3, 9, 5], 1), (2, [7, 7, 7], 0), (3, [1, 4, 4], 1)] {
        let lab = Lab::seeded(small_tree(), seed);
        lab.change_faults(|faults| (faults.loss, faults.reordering) = (0.02, 0.3));
        let managers = [0, 1, 2].map(|n| lab.start(lab.host(5 * n), with_priority(priorities[n])));
        lab.run_for(seconds(60));
        let expected =
            [0, 1, 2].map(|n| if n == winner { SmState::Master } else { SmState::Standby });
        assert_states(&managers.each_ref(), &expected);
        lab.assert_ruled_from(lab.host(5 * winner));
        lab.assert_whole();
    }
}

#[test]
fn the_best_standby_follows_a_killed_master_within_two_seconds_and_moves_nothing() {
    let lab = Lab::new(small_tree());
    let master = lab.bring_up(lab.host(0), with_priority(15));
    let (low, high) =
        (lab.start(lab.host(4), with_priority(1)), lab.start(lab.host(8), with_priority(2)));
    lab.run_for(seconds(5));
    assert_eq!(master.status().standby_managers, 2);
    let (lids, tables) = (lab.lids(), lab.tables());
    lab.reset_counts();
    assert!(high.after(|| master.process().kill()) < seconds(2));
    lab.run_for(seconds(10));
    assert_states(&[&low, &high], &[SmState::Standby, SmState::Master]);
    assert!(lab.lids() == lids && lab.tables() == tables && low.ups() == 0);
    lab.assert_ruled_from(lab.host(8));
    assert_eq!(lab.counts().reregistrations.len(), 16);
}

#[test]
fn a_host_that_is_off_during_a_failover_gets_its_lid_back() {
    let lab = Lab::new(small_tree());
    let mut brief = with_priority(15);
    brief
        .lids
        .insert(lab.plan[lab.host(5)].guid.unwrap(), LidRange::new(Lid(300), Lmc::ZERO).unwrap());
    let (master, standby) =
        (lab.start(lab.host(0), brief), lab.start(lab.host(8), with_priority(2)));
    lab.run_for(seconds(60));
    master.after(|| lab.remove(lab.host(5).node));
    standby.after(|| master.process().kill());
    standby.after(|| lab.power_cycle(lab.host(5).node));
    assert_eq!(lab.lid(lab.host(5)), Lid(300));
}

#[test]
fn a_master_whose_host_dies_is_followed_within_five_seconds() {
    let lab = Lab::new(small_tree());
    let _master = lab.bring_up(lab.host(0), with_priority(15));
    let standby = lab.start(lab.host(8), with_priority(2));
    standby.wait_for_state(SmState::Standby);
    assert!(standby.after(|| lab.remove(lab.host(0).node)) < seconds(5));
}

#[test]
fn a_busy_master_is_waited_for_and_a_hung_one_replaced_until_it_wakes() {
    let lab = Lab::new(small_tree());
    let master = lab.bring_up(lab.host(0), with_priority(15));
    let standby = lab.start(lab.host(8), with_priority(2));
    standby.wait_for_state(SmState::Standby);
    master.process().freeze();
    lab.run_for(seconds(12));
    master.process().thaw();
    lab.run_for(seconds(20));
    assert_eq!((standby.ups(), master.ups()), (0, 1));

    let wait = standby.after(|| master.process().freeze());
    assert!((seconds(14)..seconds(20)).contains(&wait), "{wait:?}");
    master.process().thaw();
    lab.run_for(seconds(20));
    assert_states(&[&master, &standby], &[SmState::Master, SmState::Standby]);
    lab.assert_ruled_from(lab.host(0));
}

#[test]
fn losing_the_way_to_the_master_is_not_losing_the_master() {
    let lab = Lab::new(small_tree());
    let _master = lab.bring_up(lab.host(0), with_priority(15));
    let standby = lab.start(lab.host(8), with_priority(2));
    for uplink in 5..=7 {
        lab.run_for(seconds(10));
        lab.unlink(lab.port("leaf0002", uplink));
    }
    lab.run_for(seconds(30));
    assert_eq!((standby.status().state, standby.ups()), (Some(SmState::Standby), 0));
}

#[test]
fn a_higher_priority_is_handed_the_subnet_and_hands_it_back_on_stopping() {
    let lab = Lab::new(small_tree());
    let first = lab.bring_up(lab.host(0), with_priority(1));
    let mut second = lab.bring_up(lab.host(12), with_priority(2));
    lab.run_for(seconds(20));
    assert_states(&[&first, &second], &[SmState::Standby, SmState::Master]);
    assert_eq!(second.ups(), 1);
    lab.assert_ruled_from(lab.host(12));
    first.after(|| second.order(Order::Stop));
    assert_eq!(second.ending().unwrap(), Ending::Stopped);
    lab.assert_ruled_from(lab.host(0));
}

#[test]
fn a_manager_with_another_sm_key_is_handed_nothing() {
    let lab = Lab::new(small_tree());
    let master = lab.bring_up(lab.host(0), with_priority(1));
    let mut stranger = with_priority(15);
    stranger.settings.sm_key = Key(99);
    let stranger = lab.start(lab.host(12), stranger);
    lab.run_for(seconds(60));
    assert_states(&[&master, &stranger], &[SmState::Master, SmState::Standby]);
    master.assert_told("does not have our SM_Key");
}

/// Runs a manager on the first leaf, cut off, and one on the rest. Then joins the two.
fn heal<'a>(lab: &'a Lab, on_the_leaf: Brief, on_the_rest: Brief) -> [Sm<'a>; 2] {
    let uplinks = (5..=8).map(|number| lab.port("leaf0000", number));
    uplinks.clone().for_each(|port| lab.unlink(port));
    let managers = [lab.bring_up(lab.host(0), on_the_leaf), lab.bring_up(lab.host(8), on_the_rest)];
    uplinks.for_each(|port| lab.relink(port));
    lab.run_for(seconds(60));
    // Both had given out the same LIDs.
    lab.assert_whole();
    managers
}

#[test]
fn of_two_masters_whose_subnets_join_the_higher_stays() {
    for (priorities, winner) in [([9, 3], 0), ([3, 9], 1), ([4, 4], 0)] {
        let lab = Lab::new(small_tree());
        let managers = heal(&lab, with_priority(priorities[0]), with_priority(priorities[1]));
        assert_states(
            &[&managers[winner], &managers[1 - winner]],
            &[SmState::Master, SmState::Standby],
        );
        lab.assert_ruled_from(lab.host(8 * winner));
    }
}

#[test]
fn a_master_without_a_priority_gives_way_but_two_such_leave_one_in_charge() {
    let lab = Lab::new(small_tree());
    let [ours, theirs] = heal(&lab, Brief::default(), with_priority(0));
    assert_states(&[&ours, &theirs], &[SmState::NotActive, SmState::Master]);

    let lab = Lab::new(small_tree());
    let mut states = heal(&lab, Brief::default(), Brief::default())
        .map(|manager| manager.status().state.unwrap());
    states.sort();
    assert_eq!(states, [SmState::NotActive, SmState::Master]);
}

#[test]
fn any_run_of_partitions_freezes_and_restarts_ends_with_the_highest_in_charge() {
    for seed in 0..60 {
        let (lab, mut dice) = (Lab::seeded(small_tree(), seed), Dice::new(seed));
        let start = |n: usize| lab.start(lab.host(5 * n), with_priority(3 + 2 * n as u8));
        let mut managers = [0, 1, 2].map(start);
        lab.change_faults(|faults| {
            (faults.loss, faults.reordering) = (0.01 * (seed % 3) as f64, 0.2)
        });
        let uplinks = |leaf: usize| (5..=8).map(move |number| (format!("leaf000{leaf}"), number));
        let mut is_cut_off = [false; 4];
        for _ in 0..16 {
            let (n, leaf) = (dice.below(3), dice.below(4));
            match dice.below(6) {
                0 => {
                    managers[n].process().kill();
                    managers[n] = start(n);
                }
                1 => managers[n].process().freeze(),
                2 => managers[n].process().thaw(),
                _ => {
                    is_cut_off[leaf] = !is_cut_off[leaf];
                    let change = if is_cut_off[leaf] { Fabric::unlink } else { Fabric::relink };
                    uplinks(leaf).for_each(|(name, number)| change(&lab, lab.port(&name, number)));
                }
            }
            lab.run_for(Duration::from_micros(200 << dice.below(18)));
        }
        managers.iter().for_each(|manager| manager.process().thaw());
        let cut = (0..4).filter(|&leaf| is_cut_off[leaf]).flat_map(uplinks);
        cut.for_each(|(name, number)| lab.relink(lab.port(&name, number)));
        lab.change_faults(|faults| faults.loss = 0.0);
        lab.run_for(seconds(200));
        assert_states(&managers.each_ref(), &[SmState::Standby, SmState::Standby, SmState::Master]);
        lab.assert_whole();
        lab.assert_ruled_from(lab.host(10));
    }
}
