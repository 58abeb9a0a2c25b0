//! The capture tests hold this parser against tshark. These pin down how it meets bad packets.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn bytes(hex: &str) -> Vec<u8> {
    let digits: String = hex.split_whitespace().collect();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// An RC Write Only of 8 bytes, as soft RoCE sent it.
fn write() -> Vec<u8> {
    bytes(
        "0277 0000 0002 0277 0000 0001 0800
         456a 0044 cedd 4000 4011 56c5 0a4d 0001 0a4d 0002  c007 12b7 0030 0000
         0a00 ffff 0000 001a 8000 0001  0000 5612 c05a c1c0 0000 0bd8 0000 0008
         0100 0000 0000 0000  6a58 9d3f",
    )
}

fn whole(frame: &[u8]) -> Packet<'_> {
    Packet::parse(Start::Ethernet, frame, frame.len())
}

fn mirrored(inner: &[u8]) -> Vec<u8> {
    let mut outer = bytes(
        "0200 0000 0002 0200 0000 0001 0800  4500 0000 0000 0000 402f 0000 0a00 0001 0a00 0002
         1000 88be 0000 0001  1000 0001 0000 0000",
    );
    outer[17] = (36 + inner.len()) as u8;
    [outer, inner.to_vec()].concat()
}

#[test]
fn a_write_is_read_down_to_its_payload_and_padding_is_left_out() {
    let frame = [write(), vec![0; 4]].concat();
    let packet = whole(&frame);
    let (ip, rdma) = (packet.ip.unwrap(), packet.rdma().unwrap());
    assert_eq!((ip.source.to_string(), ip.dscp, ip.ecn), ("10.77.0.1".into(), 26, Ecn::Ect0));
    assert_eq!(packet.ports, Some(Ports { source: 49159, destination: ROCE_V2_PORT }));
    assert_eq!(rdma.bth.opcode.name().unwrap(), "RC Write Only");
    assert_eq!((rdma.bth.destination, rdma.bth.psn, rdma.bth.wants_ack), (Qpn(0x1a), Psn(1), true));
    assert_eq!(rdma.reth.map(|reth| reth.length), Some(8));
    assert_eq!(rdma.payload.whole(), Some(&[1, 0, 0, 0, 0, 0, 0, 0][..]));
}

#[test]
fn a_cut_packet_gives_the_headers_before_the_cut_and_is_not_malformed() {
    let frame = write();
    for held in 0..=frame.len() {
        let packet = Packet::parse(Start::Ethernet, &frame[..held], frame.len());
        assert_eq!(packet.flaw, (held < 70).then_some(Flaw::CutShort), "{held}");
        assert_eq!((packet.ip.is_some(), packet.ports.is_some()), (held >= 34, held >= 38));
        assert_eq!(packet.rdma().map(|rdma| rdma.payload.length), (held >= 54).then_some(8));
    }
}

#[test]
fn a_packet_that_a_mirror_cut_keeps_its_length() {
    let frame = mirrored(&write()[..72]);
    let packet = whole(&frame);
    assert_eq!(packet.tunnel.map(|tunnel| tunnel.kind), Some(TunnelKind::Erspan));
    assert_eq!((packet.flaw, packet.wire_bytes), (None, write().len()));
    assert_eq!(packet.ip, whole(&write()).ip);
}

#[test]
fn impossible_lengths_are_malformed() {
    for (at, value) in [(14, 0x44), (14, 0x55), (17, 19), (39, 7), (39, 0x31), (39, 0x20)] {
        let mut frame = write();
        frame[at] = value;
        assert!(matches!(whole(&frame).flaw, Some(Flaw::Malformed(_))), "{at} {value}");
    }
    let tags = [&write()[..12], &[0x81, 0, 0, 1].repeat(100)].concat();
    assert_eq!(whole(&tags).flaw, Some(Flaw::Malformed("headers nested too deeply")));
}

#[test]
fn only_a_first_fragment_has_ports() {
    let mut frame = write();
    frame[20] = 0x20;
    assert!(whole(&frame).rdma().is_some());
    frame[21] = 1;
    let packet = whole(&frame);
    assert_eq!((packet.ip.unwrap().fragment, packet.ports), (Some(Fragment::Later), None));
}

#[test]
fn sequence_numbers_compare_across_their_wrap() {
    assert_eq!(Psn(0xff_fffe).plus(5), Psn(3));
    assert_eq!([Psn(3).since(Psn(0xff_fffe)), Psn(0xff_fffe).since(Psn(3))], [5, -5]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cutting_never_makes_a_packet_malformed(
        changes in vec((0..132usize, any::<u8>()), 0..6),
        held in 0..132usize,
    ) {
        let mut frame = mirrored(&write());
        changes.into_iter().for_each(|(at, value)| frame[at] = value);
        let cut = Packet::parse(Start::Ethernet, &frame[..held], frame.len());
        if let Some(Flaw::Malformed(fault)) = cut.flaw {
            prop_assert!(matches!(whole(&frame).flaw, Some(Flaw::Malformed(_))), "{fault}");
        }
    }
}
