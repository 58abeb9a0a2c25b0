use railsight_model::Pkey;

use super::*;

fn query() -> Mad {
    Mad::new(Class::ADMINISTRATION, Method::GET_TABLE, AttributeId::NODE_INFO)
}

/// Answers each query with `data`, marked as RMPP or not.
fn serve(bench: &Bench, data: Vec<u8>, is_marked: bool) {
    bench.fabric.spawn(HOSTS[1], move |port| -> std::io::Result<()> {
        port.claim_for_manager()?;
        loop {
            if let Some(Arrival::Mad(from, request)) = port.receive(port.now() + SECOND)? {
                let mut bytes = request.response(Status::OK).bytes()[..56].to_vec();
                bytes[26] = is_marked.into();
                bytes.extend(&data);
                port.respond(from, &Mad::from_bytes(&bytes), bytes.len())?;
            }
        }
    });
    bench.fabric.run_for(Duration::ZERO);
}

#[test]
fn a_directed_route_ends_at_an_adapter_or_a_dead_port() {
    let mut bench = Bench::cold();
    let response = bench.ask(Address::DIRECTED, get(&[1, 3, 3], AttributeId::NODE_INFO)).unwrap();
    let info = NodeInfo(response.attribute());
    assert_eq!(info, bench.fabric.node_info(port(5, 4)));
    assert_eq!(response.route_back().unwrap().ports(), [4, 4, 1]);
    assert_ne!(response.agent(), 0);
    for route in [&[1, 3, 1, 1][..], &[1, 2], &[1, 9], &[1, 0], &[2]] {
        assert_eq!(bench.smp(get(route, AttributeId::NODE_INFO)), Err(None), "{route:?}");
    }
}

#[test]
fn a_deaf_switch_forwards_and_a_removed_one_does_not() {
    let mut bench = Bench::cold();
    let answers = |bench: &mut Bench| {
        [SWITCHES[1], HOSTS[1].node].map(|node| bench.get(node, AttributeId::NODE_INFO, 0).is_ok())
    };
    bench.fabric.set_deaf(SWITCHES[1], true);
    assert_eq!(answers(&mut bench), [false, true]);
    bench.fabric.remove(SWITCHES[1]);
    assert_eq!(answers(&mut bench), [false, false]);
    bench.fabric.power_cycle(SWITCHES[1]);
    assert_eq!(answers(&mut bench), [true, true]);
}

#[test]
fn smps_beyond_a_buffer_are_dropped() {
    let mut bench = Bench::cold();
    for _ in 0..6 {
        bench.send(Address::DIRECTED, get(&[1], AttributeId::NODE_INFO));
    }
    let lost = [5, 6].map(|id| Arrival::Unanswered(TransactionId(id)));
    assert_eq!(bench.hear(SECOND)[4..], lost);
    let counts = bench.fabric.counts();
    assert_eq!((counts.total(), counts.vl15_high_water, counts.vl15_drops), (6, 5, 2));
}

#[test]
fn a_lid_routed_smp_follows_the_tables_over_active_links() {
    let mut bench = Bench::running();
    let smp = || Mad::new(Class::LID_ROUTED, Method::GET, AttributeId::NODE_INFO);
    let path = vec![HOSTS[0], port(3, 3), port(4, 1), HOSTS[1]];
    assert_eq!(bench.fabric.trace(HOSTS[0], Lid(2)), Ok(path));
    assert!(bench.ask(Address::smp(Lid(2)), smp()).is_some());
    bench.fabric.connect(port(3, 3), port(4, 4));
    assert_eq!(bench.fabric.trace(HOSTS[0], Lid(2)), Err(Astray::DeadLink(port(3, 3))));
    assert!(bench.ask(Address::smp(Lid(2)), smp()).is_none());
}

#[test]
fn a_query_needs_its_partition_at_both_ends_and_where_it_is_enforced() {
    let mut bench = Bench::running();
    serve(&bench, Vec::new(), true);
    bench.change(port(4, 1), |info| info.set_enforces_outbound(true)).unwrap();
    let mut passes = |keys: [u16; 3]| {
        for (port, key) in [HOSTS[0], port(4, 1), HOSTS[1]].into_iter().zip(keys) {
            let modifier = PkeyBlock::modifier(port.number, 0);
            let block = PkeyBlock([Pkey(key); 32]).into();
            bench.set(port.node, AttributeId::PKEY_TABLE, modifier, block).unwrap();
        }
        bench.ask(Address::general(Lid(2)), query()).is_some()
    };
    assert!(passes([0x7fff, 0xffff, 0xffff]));
    assert!(!passes([0x7fff, 0xffff, 0x7fff]));
    assert!(!passes([0xffff, 0xffff, 0x8001]));
    assert!(!passes([0xffff, 0x8001, 0xffff]));
}

#[test]
fn sm_info_goes_to_a_manager_if_there_is_one() {
    let mut bench = Bench::cold();
    let ask = |bench: &mut Bench| bench.get(HOSTS[1].node, AttributeId::SM_INFO, 0).err();
    assert_eq!(ask(&mut bench), Some(Some(Status::UNSUPPORTED_ATTRIBUTE)));
    bench.fabric.spawn(HOSTS[1], |port| {
        port.claim_for_manager().unwrap();
        let Some(Arrival::Mad(from, request)) = next(port, SECOND) else { panic!("no request") };
        port.respond(from, &request.response(Status::OK), Mad::BYTES).unwrap();
    });
    assert_eq!(ask(&mut bench), None);
}

#[test]
fn a_response_is_delivered_once_and_only_in_time() {
    let mut bench = Bench::cold();
    bench.fabric.change_faults(|faults| faults.duplication = 1.0);
    bench.send(Address::DIRECTED, get(&[1], AttributeId::NODE_INFO));
    assert_eq!(bench.hear(SECOND).len(), 1);

    let mut manager = bench.fabric.attach(HOSTS[1]);
    manager.claim_for_manager().unwrap();
    bench.send(Address::DIRECTED, get(ROUTES[1], AttributeId::SM_INFO));
    assert_eq!(bench.hear(SECOND), [Arrival::Unanswered(TransactionId(2))]);
    let Some(Arrival::Mad(from, request)) = next(&mut manager, SECOND) else {
        panic!("no request")
    };
    manager.respond(from, &request.response(Status::OK), Mad::BYTES).unwrap();
    assert_eq!(bench.hear(SECOND), []);
}

#[test]
fn loss_on_one_link_spares_the_others() {
    let mut bench = Bench::cold();
    bench.fabric.change_faults(|faults| _ = faults.link_loss.insert(port(4, 4), 0.5));
    let mut answered =
        |node| (0..400).filter(|_| bench.get(node, AttributeId::NODE_INFO, 0).is_ok()).count();
    assert_eq!(answered(SWITCHES[2]), 400);
    assert!((70..130).contains(&answered(SWITCHES[1])));
}

#[test]
fn a_long_response_arrives_whole_with_the_kernels_header() {
    for (length, segments) in [(0, 1), (112, 1), (200, 1), (201, 2), (30_000, 150)] {
        let (mut bench, data) = (Bench::running(), (0..length).map(|n| (n % 251) as u8));
        serve(&bench, data.clone().collect(), true);
        let response = bench.ask(Address::general(Lid(2)), query()).unwrap();
        let bytes = response.bytes();
        assert_eq!(bytes.len(), (56 + length).max(Mad::BYTES));
        assert!(data.eq(bytes[56..][..length].iter().copied()));
        assert_eq!(bytes[24..32], [1, 1, if segments == 1 { 7 } else { 3 }, 0, 0, 0, 0, 1]);
        assert_eq!(u32::read(bytes, 256, 32) as usize, length + 20 * segments);
    }
}

#[test]
fn a_long_response_that_is_not_marked_is_cut_short() {
    let mut bench = Bench::running();
    serve(&bench, vec![7; 1000], false);
    assert_eq!(bench.ask(Address::general(Lid(2)), query()).unwrap().bytes()[56..], [7; 200]);
}

#[test]
fn lost_segments_are_sent_again() {
    let mut bench = Bench::running();
    serve(&bench, vec![7; 60_000], true);
    bench.fabric.change_faults(|faults| {
        *faults = Faults {
            loss: 0.02,
            duplication: 0.05,
            reordering: 0.3,
            suppress_traps: true,
            ..Faults::default()
        };
    });
    let start = bench.fabric.now();
    bench.port.request(Address::general(Lid(2)), &query(), 60 * SECOND).unwrap();
    let Some(Arrival::Mad(_, response)) = next(&mut bench.port, 60 * SECOND) else {
        panic!("lost")
    };
    assert_eq!(response.bytes()[56..], [7; 60_000]);
    assert!(bench.fabric.now() - start > 2 * SECOND);
}
