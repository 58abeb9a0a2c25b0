"""The dashboards of ports' counters: congestion on Ethernet, and InfiniBand."""

from fabric import findings
from panels import (
    BLUE,
    GREEN,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Json,
    Panel,
    chart,
    choice,
    dashboard,
    section,
    stat,
    table,
)
from queries import busiest, fastest_rising, highest, rate, server


def _left_out(metric: str, setting: str) -> Panel:
    about = f"Ports without series, for `{setting}`. Those in trouble are kept."
    return stat("Ports left out", f"max({server(metric)})", about)


def _switches() -> list[Panel]:
    port = "{{switch}} {{port}} ↔ {{peer}}"

    def series(name: str) -> str:
        return server(f"railsight_switch_{name}", 'switch=~"$switch"')

    def in_class(name: str) -> dict[str, str]:
        chosen = server(f"railsight_switch_priority_{name}", 'switch=~"$switch"')
        return {port + ", priority {{priority}}": fastest_rising(chosen)}

    def total(name: str) -> str:
        return f"sum({rate(series(name))})"

    def worst(title: str, unit: str, lines: dict[str, str], about: str = "") -> Panel:
        return chart(title, unit, lines, about, empty="None, or not counted")

    return [
        stat("Switches reporting", f"sum({series('up')})"),
        stat("Switches silent", f"sum(1 - {series('up')})", alarm=(1, ORANGE)),
        stat("Pause frames received", total("pause_received_total"), unit="pps"),
        stat("ECN marks", total("ecn_marked_total"), unit="pps", empty="not counted"),
        _left_out("railsight_switch_ports_left_out", "ethernet.max_metric_ports"),
        findings(
            "Findings about congestion and cables",
            'kind=~"incast|slow_receiver|host_storm|pfc_deadlock|paused|watchdog_fired'
            '|ecmp_imbalance|traffic_.*|(crc|fec)_errors|switch_silent"',
            height=6,
        ),
        section("The worst ports of switches"),
        worst(
            "Stopped by their peers",
            "pps",
            in_class("pause_received_total"),
            "Pause frames received. `railsight congestion` follows them to their root.",
        ),
        worst("Stopping their peers", "pps", in_class("pause_sent_total"), "Pause frames sent."),
        worst(
            "ECN marks",
            "pps",
            in_class("ecn_marked_total"),
            "Marks alone are congestion control at work, and no fault.",
        ),
        worst(
            "Drops",
            "pps",
            {
                f"out of {port}": fastest_rising(series("tx_drops_total")),
                f"into {port}": fastest_rising(series("rx_drops_total")),
            },
        ),
        worst("Queue depth", "bytes", {port: highest(series("queue_bytes"))}),
        worst("CRC errors", "pps", {port: fastest_rising(series("crc_errors_total"))}),
        chart(
            "Load",
            "percentunit",
            {port: busiest(series("tx_bytes_total"), series("rate_bytes_per_second"))},
            "What the port sends, as a share of its link's rate.",
            width=24,
        ),
    ]


def _traffic() -> list[Panel]:
    def of(metric: str, scope: str, *matchers: str) -> str:
        return server(f"railsight_traffic_{metric}", f'scope="{scope}"', *matchers)

    empty = "No switch exports flows"
    scores = of("score", "device", 'part="performance"')
    return [
        section("Traffic, from flow exports"),
        chart(
            "Busiest services",
            "Bps",
            {"{{name}}": highest(of("bytes_per_second", "service"))},
            "`railsight top` has the conversations.",
            empty=empty,
        ),
        table(
            "Switches with the lowest scores",
            f"bottomk($top, {scores})",
            {"name": "Switch"},
            ("Score", "none"),
            "100 is no harm, and 50 is at the threshold for marks, drops or delay.",
            ascending_by="Score",
            empty=empty,
        ),
    ]


def _nics() -> list[Panel]:
    def each(title: str, unit: str, about: str, **counters: str) -> Panel:
        lines = {
            "{{interface}} " + legend: rate(f'railsight_nic_{name}_total{{node="$node"}}')
            for name, legend in counters.items()
        }
        return chart(title, unit, lines, about, empty="Not counted, or the agent is not scraped")

    return [
        section("NICs of $node"),
        each("Traffic", "Bps", "", tx_bytes="out", rx_bytes="in"),
        each(
            "Time paused",
            "percentunit",
            "A NIC that stops its switch takes data more slowly than it arrives.",
            pause_sent_seconds="stops its switch",
            pause_received_seconds="is stopped",
        ),
        each(
            "Congestion control",
            "pps",
            "",
            ce_received="marked packets in",
            cnp_sent="notifications out",
        ),
        each("Losses", "pps", "", rx_drops="drops", crc_errors="CRC errors", timeouts="timeouts"),
    ]


def congestion() -> Json:
    variables = [
        choice("switch", "Switch", server("railsight_switch_up"), "switch", several=True),
        choice("node", "Host", server("railsight_host_report_age_seconds"), "node"),
    ]
    return dashboard("congestion", "Congestion", variables, _switches() + _traffic() + _nics())


def _managers() -> list[Panel]:
    empty = "No `railsight sm` is scraped"
    return [
        section("railsight's own subnet managers"),
        table(
            "Managers",
            "railsight_sm_priority * on (job, instance) group_left (state) "
            "(railsight_sm_state == 1)",
            {"node": "Host", "state": "State"},
            ("Priority", "none"),
            empty=empty,
            width=6,
        ),
        chart(
            "Time to the latest SUBNET UP",
            "s",
            {"{{node}}": "railsight_sm_last_configuration_seconds"},
            "From noticing a change.",
            empty=empty,
            width=9,
        ),
        chart(
            "Work",
            "cps",
            {legend: f"sum({rate(f'railsight_sm_{name}_total')})" for name, legend, _ in SM_WORK},
            colours={legend: colour for _, legend, colour in SM_WORK},
            empty=empty,
            width=9,
        ),
    ]


SM_WORK = [
    ("sa_queries", "SA queries", BLUE),
    ("sa_dropped", "SA queries dropped", PURPLE),
    ("traps", "traps", GREEN),
    ("routes_moved", "routes moved", SKY),
    ("smp_timeouts", "SMP timeouts", VERMILION),
]


def infiniband() -> Json:
    port = "{{name}}[{{port}}] ↔ {{peer}}"

    def series(name: str, *matchers: str) -> str:
        return server(f"railsight_ib_{name}", 'subnet=~"$subnet"', *matchers)

    def ports(name: str) -> str:
        return series(f"port_{name}", 'name=~"$device"')

    errors = ports("errors_total")
    variables = [
        choice("subnet", "Subnet", server("railsight_ib_links"), "subnet", several=True),
        choice("device", "Device", series("port_rate_bytes_per_second"), "name", several=True),
    ]
    panels = [
        stat("Links up", f"sum({series('links')})"),
        stat(
            "Links missing",
            f"sum({series('missing_links')})",
            "Cables between switches that have gone. `railsight subnet show` names them.",
            alarm=(1, ORANGE),
        ),
        stat(
            "Subnets without a master",
            "sum({} == bool 0)".format(series("managers", 'state="master"')),
            alarm=(1, VERMILION),
        ),
        stat(
            "Subnets without a standby",
            "sum({} == bool 0)".format(series("managers", 'state="standby"')),
            alarm=(1, ORANGE),
        ),
        stat("Oldest sweep", f"max({series('sweep_age_seconds')})", unit="s", alarm=(120, ORANGE)),
        findings(
            "Findings about subnets",
            'kind=~"(symbol|link)_errors|link_(degraded|not_active|missing|flapping)|switch_missing'
            "|packet_discards|counter_saturated|congestion|node_unresponsive|access_denied"
            "|duplicate_.*|bad_lid|.*_sms?|sm_.*|unreachable|credit_loop|routes_unbalanced"
            '|partition_mistake|rail_miscabled|subnet_unwatched"',
            height=6,
        ),
        section("The worst ports"),
        chart(
            "Errors",
            "cps",
            {port + " {{counter}}": fastest_rising(errors)},
            "The end that counts them receives. The fault may be at either.",
            empty="None is rising",
        ),
        table(
            "Error totals",
            f"topk($top, {errors})",
            {"name": "Device", "port": "Port", "peer": "Peer", "counter": "Counter"},
            ("Total", "short"),
            "Since the counters were last cleared, which may be years ago.",
        ),
        chart(
            "Load",
            "percentunit",
            {port: busiest(ports("transmit_bytes_total"), ports("rate_bytes_per_second"))},
            "What the port sends, as a share of its link's rate.",
        ),
        chart(
            "Waiting for credits",
            "cps",
            {port: fastest_rising(ports("transmit_wait_total"))},
            "PortXmitWait, which is how congestion shows. A tick's length depends on the device.",
            empty="No port waits",
        ),
        *_managers(),
    ]
    return dashboard("infiniband", "InfiniBand", variables, panels)
