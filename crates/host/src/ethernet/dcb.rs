//! Data centre bridging, as `dcb` and `mlnx_qos` see it. Numbers and layouts are `linux/dcbnl.h`'s.

use std::io;

use railsight_ethernet::{Dcbx, Ets, PortReport, PortSettings, Priorities, Priority, Trust};
use railsight_formats::nic::{Counters, Source};
use railsight_wire::lldp::{Application, Features, ets_from_tables};

use crate::netlink::{Netlink, Request, attribute, attributes, named};

const DCB_CMD_IEEE_GET: u8 = 21;
const DCB_ATTR_IFNAME: u16 = 1;
const DCB_ATTR_IEEE: u16 = 13;
const DCB_ATTR_DCBX: u16 = 14;
const DCB_ATTR_IEEE_APP: u16 = 1;
const DCB_CAP_DCBX_HOST: u8 = 1;
const DCB_CAP_DCBX_LLD_MANAGED: u8 = 2;

/// The attributes that hold one end's ETS, PFC and application table.
type End = [u16; 3];
const OWN: End = [1, 2, 3];
const PEER: End = [4, 5, 6];

/// In `struct ieee_pfc`.
const PFC_DELAY_AT: usize = 4;
const PFC_COUNTS_AT: usize = 8;

/// The attributes of the reply.
pub(super) fn ask(netlink: &mut Netlink, interface: &str) -> io::Result<Vec<u8>> {
    let header = &[libc::AF_UNSPEC as u8, DCB_CMD_IEEE_GET, 0, 0];
    let attributes = named(DCB_ATTR_IFNAME, interface);
    netlink.get(&Request { kind: libc::RTM_GETDCB, header, attributes })
}

pub(super) fn fill_in(reply: &[u8], driver: &str, port: &mut PortReport, counters: &mut Counters) {
    let Some(ieee) = attribute(reply, DCB_ATTR_IEEE) else { return };
    let PortSettings { pfc, ets, dscp_to_priority, dcbx: stated, .. } =
        features(ieee, OWN).settings();
    // These two go by the VLAN tag until they are given a code point.
    let untold = matches!(driver, "mlx5_core" | "ice").then_some(Trust::Pcp);
    let trust = if dscp_to_priority.is_empty() { untold } else { Some(Trust::Dscp) };
    let mode = attribute(reply, DCB_ATTR_DCBX).and_then(<[u8]>::first);
    let pfc_struct = attribute(ieee, OWN[1]).unwrap_or_default();
    // The standard has bit times here, and mlx5 the cable's length.
    let delay = pfc_struct.get(PFC_DELAY_AT..).and_then(<[u8]>::first_chunk).copied();
    let metres = delay.map(u16::from_ne_bytes).filter(|&it| it > 0 && driver == "mlx5_core");
    port.settings = PortSettings {
        pfc,
        ets,
        dscp_to_priority,
        trust: port.settings.trust.or(trust),
        dcbx: mode.and_then(|&mode| dcbx(mode, stated)),
        cable_metres: metres.map(u32::from),
        ..std::mem::take(&mut port.settings)
    };
    counters.add(Source::Standard, pfc_counts(pfc_struct, pfc.unwrap_or_default()));

    // Drivers answer with zeros while there is no peer.
    let is_filled =
        |&which: &u16| attribute(ieee, which).is_some_and(|it| it.iter().any(|&b| b > 0));
    port.advertised = PEER[..2].iter().any(is_filled).then(|| features(ieee, PEER).settings());
}

fn features(ieee: &[u8], [ets, pfc, applications]: End) -> Features {
    let ets = attribute(ieee, ets);
    let entry = |(kind, entry): (u16, &[u8])| match (kind, entry) {
        (DCB_ATTR_IEEE_APP, &[selector, priority, first, second]) => {
            Application::new(selector, u16::from_ne_bytes([first, second]))
                .zip(Priority::new(priority))
        }
        _ => None,
    };
    let applications = attributes(attribute(ieee, applications).unwrap_or_default());
    Features {
        willing: ets.and_then(<[u8]>::first).map(|&willing| willing != 0),
        pfc: attribute(ieee, pfc).and_then(|pfc| pfc.get(1)).map(|&enabled| Priorities(enabled)),
        ets: ets.and_then(ets_of),
        recommended_ets: None,
        applications: applications.filter_map(entry).collect(),
    }
}

/// `struct ieee_ets` is three bytes and then tables of eight.
fn ets_of(ets: &[u8]) -> Option<Ets> {
    let &[shares, _received, algorithms, classes, ..] = ets.get(3..)?.as_chunks().0 else {
        return None;
    };
    ets_from_tables(classes, shares, algorithms)
}

fn dcbx(mode: u8, stated: Option<Dcbx>) -> Option<Dcbx> {
    if mode == 0 || mode & DCB_CAP_DCBX_HOST != 0 {
        Some(Dcbx::Off)
    } else if mode & DCB_CAP_DCBX_LLD_MANAGED != 0 {
        stated
    } else {
        // mlx5 leaves out both flags when its firmware negotiates, and never fills in `willing`.
        Some(Dcbx::Willing)
    }
}

/// Requests are the frames sent, and indications those received.
fn pfc_counts(pfc: &[u8], enabled: Priorities) -> Vec<(String, u64)> {
    let names = ["requests", "indications"].map(|way| Priority::all().map(move |p| (way, p)));
    let counts = pfc.get(PFC_COUNTS_AT..).unwrap_or_default().as_chunks().0;
    let counts = names.into_iter().flatten().zip(counts).filter(|((_, p), _)| enabled.contains(*p));
    counts.map(|((way, p), &count)| (format!("pfc_{way}_{p}"), u64::from_ne_bytes(count))).collect()
}

#[cfg(test)]
mod tests {
    use railsight_ethernet::Scheduling::{Share, Strict, Vendor};

    use super::*;
    use crate::netlink::tests::written_in_c;

    fn read(reply: &[u8], driver: &str) -> (PortReport, Counters) {
        let (mut port, mut counters) = Default::default();
        fill_in(reply, driver, &mut port, &mut counters);
        (port, counters)
    }

    #[test]
    fn a_reply_built_from_the_header_is_read_in_full_and_no_cut_one_panics() {
        let reply = written_in_c(&format!(
            "_Static_assert(DCB_CMD_IEEE_GET == {DCB_CMD_IEEE_GET}, \"\");
             _Static_assert(DCB_ATTR_IFNAME == {DCB_ATTR_IFNAME}, \"\");
             NEST(DCB_ATTR_IEEE,
                 PUT(DCB_ATTR_IEEE_ETS, struct ieee_ets, .willing = 1, .prio_tc = {{[3] = 1, [6] = 2}},
                     .tc_tx_bw = {{30, 70}}, .tc_rx_bw = {{1, 99}}, .tc_tsa = {{IEEE_8021QAZ_TSA_ETS,
                     IEEE_8021QAZ_TSA_ETS, IEEE_8021QAZ_TSA_STRICT, IEEE_8021QAZ_TSA_VENDOR}});
                 PUT(DCB_ATTR_IEEE_PFC, struct ieee_pfc, .pfc_cap = 8, .pfc_en = 8, .delay = 300,
                     .requests = {{[3] = 11}}, .indications = {{[3] = 22}});
                 NEST(DCB_ATTR_IEEE_APP_TABLE,
                     PUT(DCB_ATTR_IEEE_APP, struct dcb_app, IEEE_8021QAZ_APP_SEL_DSCP, 3, 26);
                     PUT(DCB_ATTR_IEEE_APP, struct dcb_app, IEEE_8021QAZ_APP_SEL_DGRAM, 5, 48));
                 PUT(DCB_ATTR_IEEE_PEER_ETS, struct ieee_ets, .prio_tc = {{[4] = 1}});
                 PUT(DCB_ATTR_IEEE_PEER_PFC, struct ieee_pfc, .pfc_en = 16);
                 NEST(DCB_ATTR_IEEE_PEER_APP,
                     PUT(DCB_ATTR_IEEE_APP_UNSPEC, struct dcb_peer_app_info, 1, 0);
                     PUT(DCB_ATTR_IEEE_APP, struct dcb_app, IEEE_8021QAZ_APP_SEL_DSCP, 4, 26)));
             PUT(DCB_ATTR_DCBX, __u8, DCB_CAP_DCBX_LLD_MANAGED | DCB_CAP_DCBX_VER_IEEE);"
        ));
        let (PortReport { settings: own, advertised, .. }, counters) = read(&reply, "mlx5_core");
        let (peer, ets) = (advertised.unwrap(), own.ets.unwrap());
        assert_eq!([own.pfc, peer.pfc], [Some(Priorities(8)), Some(Priorities(16))]);
        assert_eq!([own.dcbx, peer.dcbx], [Some(Dcbx::Willing), Some(Dcbx::Unwilling)]);
        assert_eq!((own.trust, own.cable_metres), (Some(Trust::Dscp), Some(300)));
        assert_eq!(own.dscp_to_priority, [(26, Priority::new(3).unwrap())].into());
        assert_eq!(peer.dscp_to_priority, [(26, Priority::new(4).unwrap())].into());
        assert_eq!(ets.traffic_class, [0, 0, 0, 1, 0, 0, 2, 0]);
        assert_eq!(ets.scheduling[..4], [Share(30), Share(70), Strict, Vendor]);
        assert_eq!(peer.ets.unwrap().traffic_class[4], 1);
        let series: Vec<_> = counters.readings().iter().map(|(s, n)| format!("{s}={n}")).collect();
        assert_eq!(
            series,
            ["pause_sent=11", "pause_sent/3=11", "pause_received=22", "pause_received/3=22"]
        );
        assert!(
            (0..reply.len())
                .all(|cut| read(&reply[..cut], "").0.settings.dcbx.is_none()
                    || cut + 4 > reply.len())
        );
    }

    #[test]
    fn an_untouched_nic_trusts_the_tag_only_if_its_driver_is_known_to() {
        let reply = written_in_c(
            "NEST(DCB_ATTR_IEEE,
                 PUT(DCB_ATTR_IEEE_PFC, struct ieee_pfc, .pfc_cap = 8, .delay = 7);
                 PUT(DCB_ATTR_IEEE_PEER_PFC, struct ieee_pfc, 0));
             PUT(DCB_ATTR_DCBX, __u8, DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE);",
        );
        let [mlx5, bnxt] = ["mlx5_core", "bnxt_en"].map(|driver| read(&reply, driver).0);
        assert_eq!([mlx5.settings.trust, bnxt.settings.trust], [Some(Trust::Pcp), None]);
        assert_eq!([mlx5.settings.cable_metres, bnxt.settings.cable_metres], [Some(7), None]);
        assert_eq!((mlx5.settings.pfc, mlx5.settings.dcbx), (Some(Priorities(0)), Some(Dcbx::Off)));
        assert_eq!(mlx5.advertised, None);
    }
}
