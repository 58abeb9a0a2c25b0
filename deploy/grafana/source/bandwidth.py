"""NCCL's bandwidth by pair, class and message size, and whether the tests still run."""

from fabric import findings
from panels import (
    BLUE,
    GREY,
    ORANGE,
    PURPLE,
    VERMILION,
    Json,
    chart,
    choice,
    dashboard,
    heatmap_by_size,
    stat,
    table,
    words,
)
from queries import server


def bandwidth() -> Json:
    name = "fabric_nccl_busbw_gbps"
    chosen = ['collective="$collective"', 'ranks=~"$ranks"', 'mesh=~"$mesh"']
    known, size = 'freshness!="uncharacterized"', 'size_bytes="$size"'
    pair = "src_node, dst_node, mesh, rail, freshness"
    kind = "src_gpu_model, src_region, dst_region, mesh, ranks"

    def pairs(*matchers: str) -> str:
        """Those with a chosen host at either end."""
        ends = [
            server(name, *chosen, known, *matchers, f'{end}=~"$node"', f'{end}!=""')
            for end in ("src_node", "dst_node")
        ]
        return f"({ends[0]} or {ends[1]})"

    def joined(query: str, label: str, parts: str) -> str:
        quoted = ", ".join(f'"{part}"' for part in parts.split(", "))
        return f'label_join({query}, "{label}", "  ", {quoted})'

    def age(metric: str) -> str:
        return f"time() - max({server(metric)})"

    def runs(outcomes: str) -> str:
        return f"sum(increase({server('fabric_nccl_bench_run_total', outcomes)}[1d]))"

    variables = [
        choice("collective", "Collective", server(name), "collective", usual="all_reduce"),
        choice("size", "Bytes", server(name, chosen[0]), "size_bytes", usual=str(16 << 20)),
        choice("ranks", "Ranks", server(name, chosen[0]), "ranks", several=True),
        choice("mesh", "Mesh", server(name), "mesh", several=True),
        choice("node", "Host", server("railsight_host_report_age_seconds"), "node", several=True),
    ]
    slowest = f"bottomk($top, min by ({pair}) ({pairs(size)}))"
    every_size = f"min by ({pair}, size_bytes) ({pairs()}) and on ({pair}) {slowest}"
    median = f"quantile by ({kind}, size_bytes) (0.5, {server(name, *chosen, known)})"
    at_size = server(name, *chosen, known, size)
    legend = "{{src_gpu_model}} {{src_region}} {{dst_region}} {{mesh}}, {{ranks}} ranks"
    by_class = {
        f"median of {legend}": f"quantile by ({kind}) (0.5, {at_size})",
        f"lowest of {legend}": f"min by ({kind}) ({at_size})",
    }
    outcomes = {"success": BLUE, "skipped": GREY, "timeout": PURPLE, "error": VERMILION}
    failed, ran = runs('outcome=~"timeout|error"'), runs('outcome!="skipped"')
    stale = (36 * 3600, ORANGE)
    is_per_class = server("railsight_bandwidth_per_class", 'family="nccl"')
    streams = server("railsight_stream_bytes_per_second", known)
    panels = [
        stat(
            "Since NCCL last succeeded",
            age("fabric_nccl_bench_last_success_timestamp_seconds"),
            unit="s",
            alarm=stale,
            empty="never",
            width=5,
        ),
        stat(
            "Since a stream last succeeded",
            age("railsight_stream_last_success_timestamp_seconds"),
            unit="s",
            alarm=stale,
            empty="never",
            width=5,
        ),
        stat(
            "NCCL runs that failed in a day",
            f"{failed} / clamp_min({ran}, 1)",
            "Skipped runs count on neither side.",
            unit="percentunit",
            alarm=(0.2, ORANGE),
            width=5,
        ),
        stat(
            "Series for",
            f"max({is_per_class})",
            "Past `bandwidth.max_series` there are only classes. `railsight matrix` has every pair.",
            mappings=words({"0": ("each pair", GREY), "1": ("classes only", ORANGE)}),
            width=5,
        ),
        heatmap_by_size(
            "Bus bandwidth of the slowest pairs, by message size",
            joined(every_size, "pair", pair),
            "pair",
            "The slowest at the chosen size. Each column has its own scale. A fresh figure is "
            "under a day old, and a stale one under a week, unless the server is set otherwise.",
            height=12,
        ),
        heatmap_by_size(
            "Median of each class, by message size",
            joined(median, "class", kind),
            "class",
            "By GPU model, regions, mesh and ranks, so that relayed pairs stand beside direct ones.",
            height=6,
        ),
        findings(
            "Findings about bandwidth",
            'kind=~"bandwidth_regression|slow_(node|pair)|.*_fallback|bench_.*"',
            height=5,
        ),
        chart("Trend of each class at $size bytes", "GBs", by_class, width=24),
        chart(
            "NCCL runs",
            "none",
            {
                "{{outcome}}": "sum by (outcome) "
                f"(round(increase({server('fabric_nccl_bench_run_total')}[$__interval])))"
            },
            colours=outcomes,
            bars=True,
        ),
        table(
            "Slowest RDMA and TCP streams",
            f"bottomk($top, max by (src_node, dst_node, collective, freshness) ({streams}))",
            {"src_node": "From", "dst_node": "To", "collective": "Test", "freshness": "Age"},
            ("One way", "Bps"),
            "Each pair at its best size. These are not comparable with NCCL's figures.",
            ascending_by="One way",
        ),
    ]
    return dashboard("bandwidth", "Bandwidth", variables, panels, span="30d")
