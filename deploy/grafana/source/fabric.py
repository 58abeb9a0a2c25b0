"""The overview, and latency."""

from panels import (
    BLUE,
    GREY,
    ORANGE,
    SKY,
    VERMILION,
    YELLOW,
    Json,
    Panel,
    chart,
    choice,
    dashboard,
    section,
    stat,
    table,
    words,
)
from queries import highest, rate, server

CLASS = "{{network}} {{transport}} {{latency_type}} {{regions}}"
SEVERITIES = {"critical": VERMILION, "warning": ORANGE, "info": SKY}


def findings(title: str, *matchers: str, height: int = 7) -> Panel:
    opened = server("railsight_finding_opened_timestamp_seconds")
    info = server("railsight_finding_info", *matchers)
    # Numbered, so that sorting puts the worst first.
    query = f"{info} * on (instance, id) group_left () (time() - {opened})"
    for rank, name in enumerate(SEVERITIES):
        query = f'label_replace({query}, "severity", "{rank}", "severity", "{name}")'
    meanings = {str(rank): it for rank, it in enumerate(SEVERITIES.items())}
    severity = {
        "mappings": words(meanings),
        "custom.cellOptions": {"type": "color-background"},
        "custom.width": 110,
    }
    return table(
        title,
        query,
        {"severity": "Severity", "id": "Id", "kind": "Kind", "subject": "What to fix"},
        ("Open for", "s"),
        "Open and not silenced. `railsight findings` gives the evidence, and what to do.",
        columns={"Severity": severity, "Id": {"custom.width": 80}, "Kind": {"custom.width": 200}},
        ascending_by="Severity",
        width=24,
        height=height,
    )


def overview() -> Json:
    states = {"fit": BLUE, "unknown": GREY, "degraded": ORANGE, "unfit": VERMILION}
    flags = [server("railsight_fitness", f'state="{name}"') for name in states]
    fitness = " + ".join(f"{rank} * max({flag})" for rank, flag in enumerate(flags) if rank)
    hosts = {"measured": BLUE, "unmeasured": ORANGE, "silent": VERMILION, "maintenance": GREY}

    def count(metric: str, matcher: str) -> str:
        return f"sum({server(metric, matcher)})"

    def by(label: str, series: str) -> dict[str, str]:
        return {"{{" + label + "}}": f"sum by ({label}) ({series})"}

    panels = [
        stat(
            "Fabric",
            fitness,
            "As `railsight status` has it.",
            mappings=words({str(rank): it for rank, it in enumerate(states.items())}),
        ),
        stat("Critical", count("railsight_findings", 'severity="critical"'), alarm=(1, VERMILION)),
        stat("Warnings", count("railsight_findings", 'severity="warning"'), alarm=(1, ORANGE)),
        stat("Hosts measured", count("railsight_hosts", 'state="measured"')),
        stat(
            "Hosts not measured",
            count("railsight_hosts", 'state=~"silent|unmeasured"'),
            "In service, but silent or without a path that answers. `railsight status` says why.",
            alarm=(1, ORANGE),
        ),
        findings("Findings", height=10),
        chart(
            "Findings by severity",
            "none",
            by("severity", server("railsight_findings")),
            colours=SEVERITIES,
        ),
        chart(
            "Hosts by state",
            "none",
            by("state", server("railsight_hosts", 'state!="retired"')),
            colours=hosts,
        ),
        section("What is not measured"),
        chart(
            "Links between switches",
            "none",
            by("state", server("railsight_coverage_links")),
            "A thin link has only one or two paths across it. `railsight coverage` names them.",
            colours={"covered": BLUE, "thin": YELLOW, "unmeasured": VERMILION},
            width=8,
        ),
        chart(
            "NICs",
            "none",
            by("state", server("railsight_coverage_nics")),
            colours={"measured": BLUE, "unmeasured": VERMILION},
            width=8,
        ),
        table(
            "Hosts that were heard longest ago",
            f"topk($top, {server('railsight_host_report_age_seconds')})",
            {"node": "Host"},
            ("Last heard", "s"),
            width=8,
        ),
    ]
    return dashboard("overview", "Overview", [], panels, span="6h")


def latency() -> Json:
    statistic, network = 'statistic="$statistic"', 'network=~"$network"'
    host, nic = 'source_node="$node"', 'source_nic=~"$nic"'
    judged = 'operation=~"read|echo"'
    path = "{{source_nic}} → {{target_node}} {{target_nic}} #{{flow_label}}"
    unscraped = "None, or this host's agent is not scraped"
    all_paths = f"sum({server('railsight_class_paths', network)})"
    variables = [
        choice("network", "Network", server("railsight_class_paths"), "network", several=True),
        choice(
            "statistic",
            "Statistic",
            server("railsight_class_round_trip_seconds"),
            "statistic",
            usual="p50",
        ),
        choice("node", "Host", server("railsight_host_report_age_seconds"), "node"),
        choice("nic", "NIC", 'railsight_nic_info{node="$node"}', "nic", several=True),
    ]
    panels = [
        stat("Paths", all_paths, width=5),
        stat(
            "Failed paths",
            f"sum({server('railsight_class_failed_paths', network)})",
            "No probe of their latest report was answered.",
            alarm=(1, VERMILION),
            width=5,
        ),
        stat(
            "Slowest class, $statistic",
            f"max({server('railsight_class_round_trip_seconds', network, statistic)})",
            unit="s",
            width=5,
        ),
        stat(
            "Loss of the worst class",
            f"max({server('railsight_class_loss_ratio', network)})",
            unit="percentunit",
            alarm=(0.005, ORANGE),
            width=5,
        ),
        findings(
            "Findings about paths",
            'kind=~"(nic|link|switch|path)_(down|lossy|slow)|nic_flapping|black_hole'
            '|large_packets_lost|host_stalled|peer_unreachable"',
        ),
        chart(
            "Round trip by class, $statistic",
            "s",
            {
                CLASS: server("railsight_class_round_trip_seconds", network, statistic),
                f"baseline of {CLASS}": server("railsight_class_baseline_seconds", network),
            },
            "RDMA Reads, or echoes over UDP. Paths are judged against their class's baseline.",
        ),
        chart(
            "Loss by class", "percentunit", {CLASS: server("railsight_class_loss_ratio", network)}
        ),
        chart(
            "Slowest hosts, p99",
            "s",
            {"{{node}}": highest(server("railsight_host_round_trip_seconds", 'statistic="p99"'))},
            "Over the paths from and to each host. One slow NIC of eight does not move a median.",
        ),
        chart(
            "Hosts that lose most",
            "percentunit",
            {"{{node}}": highest(server("railsight_host_loss_ratio"))},
            "Over the paths from and to each host.",
            empty="No loss",
        ),
        section("Paths from $node"),
        chart(
            "Slowest paths, $statistic",
            "s",
            {
                path: highest(
                    f"railsight_path_round_trip_seconds{{{host}, {nic}, {judged}, {statistic}}}"
                )
            },
            "The number is the flow label, which picks one of the routes of equal cost.",
            empty=unscraped,
        ),
        chart(
            "Paths that lose most",
            "percentunit",
            {path: highest(f"railsight_path_loss_ratio{{{host}, {nic}}}")},
            empty=unscraped,
        ),
        chart(
            "Paths by state",
            "none",
            {"{{state}}": f"count by (state) (railsight_path_info{{{host}, {nic}}})"},
            "An isolated path crosses rails that are kept apart, and is no fault.",
            colours={"ok": BLUE, "failed": VERMILION, "isolated": GREY},
            empty=unscraped,
        ),
        chart(
            "Rounds that met a failure",
            "cps",
            {
                "{{error_msg}}": "sum by (error_msg) "
                f"({rate(f'railsight_probe_failures_total{{{host}, {nic}}}')})"
            },
            empty=unscraped,
        ),
    ]
    return dashboard("latency", "Latency", variables, panels)
