//! The doctor's report, for people.

use railsight_ethernet::{PcieLink, PortSettings, Priorities};
use railsight_lossless::audit::Check;
use railsight_model::{Finding, Transport, text};

use super::examination::Port;
use crate::findings::print_finding;
use crate::output::{Table, or_dash, say, technology};

pub(super) fn ports(ports: &[Port]) {
    let mut table =
        Table::new(&["PORT", "NIC", "TECHNOLOGY", "STATE", ">RATE", ">MTU", "PCIE", "FIRMWARE"]);
    for Port { name, state, rate_gbit_per_s, nic, settings, .. } in ports {
        table.row(&[
            name,
            &nic.name,
            &technology(nic.technology, nic.software),
            state,
            &or_dash(rate_gbit_per_s.map(|rate| format!("{rate} Gb/s"))),
            &or_dash(settings.mtu_bytes),
            &or_dash(nic.pcie.map(pcie)),
            &or_dash(nic.firmware.as_ref()),
        ]);
    }
    say!("{table}");
    roce_settings(ports);
}

fn pcie(link: PcieLink) -> String {
    match link.gigatransfers_per_s {
        0.0 => format!("x{}", link.lanes),
        speed => format!("x{} {speed} GT/s", link.lanes),
    }
}

/// Under each port comes what its switch advertises.
fn roce_settings(ports: &[Port]) {
    let is_roce = |port: &&Port| {
        matches!(port.nic.technology, Transport::RoceV1 | Transport::RoceV2) && !port.nic.software
    };
    if !ports.iter().any(|port| is_roce(&port)) {
        return;
    }
    let mut table =
        Table::new(&["PORT", "JOBS' DSCP", "TRUST", "PFC", "ECN", "DCBX", "WATCHDOG", "NEIGHBOUR"]);
    let mut row = |name: &str, dscp: Option<u8>, settings: &PortSettings, far: Option<String>| {
        let priorities = |set: Option<Priorities>| match set {
            Some(Priorities(u8::MAX)) => "all".into(),
            set => or_dash(set),
        };
        table.row(&[
            &name,
            &or_dash(dscp),
            &or_dash(settings.trust),
            &priorities(settings.pfc),
            &priorities(settings.ecn),
            &or_dash(settings.dcbx),
            &or_dash(settings.watchdog.map(|is_on| if is_on { "on" } else { "off" })),
            &or_dash(far),
        ]);
    };
    for port in ports.iter().filter(is_roce) {
        let far = port.neighbour.as_ref().map(|far| format!("{} {}", far.device, far.port));
        row(&port.name, port.nic.traffic_class.map(|class| class >> 2), &port.settings, far);
        if let Some(advertised) = &port.advertised {
            row("  its switch", None, advertised, None);
        }
    }
    say!("\n{table}");
}

pub(super) fn checks(checks: &[Check]) {
    let mut table = Table::new(&["CHECK", "RESULT", "PORTS"]);
    for check in checks {
        let result = match check {
            Check { failed: 1.., .. } => "FAILED",
            Check { unknown: 1.., passed: 0, .. } => "unknown",
            Check { unknown: 1.., .. } => "partly known",
            Check { passed: 1.., .. } => "passed",
            _ => "not concerned",
        };
        let known = [(check.failed, "failed"), (check.passed, "passed")];
        let known = known.into_iter().filter(|&(ports, _)| ports > 0);
        let known = known.map(|(ports, how)| format!("{ports} {how}"));
        let unknown =
            check.why_unknown.iter().map(|(why, ports)| format!("{ports} unknown ({why})"));
        table.row(&[&check.title, &result, &known.chain(unknown).collect::<Vec<_>>().join(", ")]);
    }
    say!("\n{table}");
}

pub(super) fn findings(findings: &[Finding]) {
    findings.iter().for_each(print_finding);
    match findings.iter().filter(|finding| finding.is_alarm()).count() {
        0 if findings.is_empty() => say!("\nNo findings."),
        0 => {}
        alarms => say!("\n{} to act on.", text::count(alarms, "finding")),
    }
}
