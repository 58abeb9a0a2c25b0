use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};

use super::*;

/// A manager that wakes ten times a second, and counts them.
fn ticker(fabric: &Fabric, at: PortId) -> (Process<io::Result<()>>, impl Fn() -> u32 + use<>) {
    let ticks = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&ticks);
    let process = fabric.spawn(at, move |port| {
        port.claim_for_manager()?;
        loop {
            port.receive(port.now() + SECOND / 10)?;
            counter.fetch_add(1, Ordering::Relaxed);
        }
    });
    (process, move || ticks.load(Ordering::Relaxed))
}

fn is_sm(fabric: &Fabric, port: PortId) -> bool {
    fabric.port_info(port).capabilities().has(Capabilities::IS_SM)
}

#[test]
fn a_frozen_manager_keeps_is_sm_and_a_killed_one_loses_it() {
    let fabric = Bench::cold().fabric;
    let (process, ticks) = ticker(&fabric, HOSTS[1]);
    fabric.run_for(3600 * SECOND);
    assert_eq!(ticks(), 36_000);
    process.freeze();
    fabric.run_for(10 * SECOND);
    assert_eq!((ticks(), is_sm(&fabric, HOSTS[1])), (36_000, true));
    process.thaw();
    assert!(fabric.run_until(SECOND, || ticks() == 36_005));
    assert!(!fabric.run_until(SECOND, || process.is_finished()));
    process.freeze();
    process.kill();
    assert!(process.is_finished() && !is_sm(&fabric, HOSTS[1]));
    assert_eq!(process.join().unwrap_err().kind(), io::ErrorKind::BrokenPipe);
}

#[test]
fn a_port_takes_one_manager_at_a_time() {
    let fabric = Bench::cold().fabric;
    let mut first = fabric.attach(HOSTS[1]);
    first.claim_for_manager().unwrap();
    assert_eq!(ticker(&fabric, HOSTS[1]).0.join().unwrap_err().kind(), io::ErrorKind::AddrInUse);
    drop(first);
    fabric.attach(HOSTS[1]).claim_for_manager().unwrap();
}

#[test]
fn dropping_the_fabric_ends_its_processes() {
    let fabric = Bench::cold().fabric;
    let (frozen, _) = ticker(&fabric, HOSTS[0]);
    fabric.run_for(SECOND);
    frozen.freeze();
    let (unstarted, _) = ticker(&fabric, HOSTS[1]);
    drop(fabric);
    assert!(frozen.is_finished() && unstarted.is_finished());
}

#[test]
#[should_panic = "in the process"]
fn a_panic_in_a_process_fails_the_test() {
    let mut bench = Bench::cold();
    let _bystander = ticker(&bench.fabric, HOSTS[2]);
    bench.fabric.spawn(HOSTS[1], |port| assert!(next(port, SECOND).is_some(), "in the process"));
    next(&mut bench.port, 10 * SECOND);
}

#[test]
fn a_port_that_is_lent_and_polled_lets_no_time_pass() {
    let fabric = Bench::cold().fabric;
    let start = fabric.now();
    let lender = fabric.spawn(HOSTS[1], |port| {
        port.request(Address::DIRECTED, &get(&[1], AttributeId::NODE_INFO), SECOND).unwrap();
        let poll = || (next(port, Duration::ZERO), port.now());
        let polled = std::thread::scope(|scope| scope.spawn(poll).join().unwrap());
        (polled, next(port, SECOND).is_some())
    });
    assert_eq!(lender.join(), ((None, start), true));
}

#[test]
fn a_seed_fixes_a_run() {
    let run = |seed| {
        let (fabric, (tell, told)) = (Fabric::new(&shapes::ring(3, 1), seed), mpsc::channel());
        fabric.change_faults(|faults| (faults.loss, faults.reordering) = (0.1, 0.5));
        let start = fabric.now();
        for host in HOSTS {
            let tell = tell.clone();
            fabric.spawn(host, move |port| {
                for _ in 0..50 {
                    let smp = get(&[1, 3], AttributeId::NODE_INFO);
                    port.request(Address::DIRECTED, &smp, SECOND / 100).unwrap();
                    tell.send((host, next(port, SECOND), port.now() - start)).unwrap();
                }
            });
        }
        fabric.run_for(SECOND);
        told.try_iter().collect::<Vec<_>>()
    };
    assert_eq!(run(1).len(), 150);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}
