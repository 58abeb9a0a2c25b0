"""The few kinds of panel and variable that the dashboards are made of, as Grafana's JSON."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

DATASOURCE: Json = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS = 24

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, SKY, GREEN, YELLOW = "#0072B2", "#56B4E9", "#009E73", "#F0E442"
ORANGE, VERMILION, PURPLE, GREY = "#E69F00", "#D55E00", "#CC79A7", "#8E8E8E"


@dataclass
class Panel:
    width: int
    height: int
    body: Json


def _panel(kind: str, title: str, about: str, targets: list[Json], defaults: Json) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": DATASOURCE,
        "targets": [{"refId": chr(ord("A") + n), **it} for n, it in enumerate(targets)],
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }


def _instant(query: str, shape: str = "time_series") -> Json:
    return {"expr": query, "instant": True, "range": False, "format": shape}


def _fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def _override(field: str, properties: Json, by: str = "byName") -> Json:
    return {
        "matcher": {"id": by, "options": field},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }


def _steps(colour: str, *above: tuple[float, str]) -> Json:
    steps: list[Json] = [{"value": value, "color": it} for value, it in above]
    return {"mode": "absolute", "steps": [{"value": None, "color": colour}, *steps]}


def words(meanings: dict[str, tuple[str, str]]) -> list[Json]:
    """Shows each value as a word in a colour, so that no colour has to speak alone."""
    options = {value: {"text": text, "color": it} for value, (text, it) in meanings.items()}
    return [{"type": "value", "options": options}]


def stat(
    title: str,
    query: str,
    about: str = "",
    *,
    unit: str = "none",
    alarm: tuple[float, str] | None = None,
    mappings: list[Json] | None = None,
    empty: str = "unknown",
    width: int = 4,
) -> Panel:
    """One figure, which takes the colour of `alarm` from its value on."""
    defaults = {
        "unit": unit,
        "noValue": empty,
        "color": {"mode": "thresholds"},
        "thresholds": _steps(GREY if mappings else "text", *([alarm] if alarm else [])),
        "mappings": mappings or [],
    }
    body = _panel("stat", title, about, [_instant(query)], defaults)
    body["options"] = {
        "colorMode": "background" if mappings else "value",
        "graphMode": "none",
        "textMode": "value",
        "reduceOptions": {"calcs": ["lastNotNull"]},
    }
    return Panel(width, 3, body)


def chart(
    title: str,
    unit: str,
    lines: dict[str, str],
    about: str = "",
    *,
    colours: dict[str, str] | None = None,
    bars: bool = False,
    empty: str = "No data",
    width: int = 12,
) -> Panel:
    """`lines` has each legend's query. Without `colours`, the legend has each line's figures."""
    style = {
        "drawStyle": "bars" if bars else "line",
        "fillOpacity": 80 if bars else 0,
        "stacking": {"mode": "normal" if bars else "none", "group": "A"},
        "lineWidth": 1 if bars else 2,
        "showPoints": "never",
    }
    # Grafana's own palette relies on red and green. This goes from blue to red for the highest.
    colour = {"mode": "continuous-BlYlRd", "seriesBy": "max"}
    defaults = {"unit": unit, "min": 0, "noValue": empty, "color": colour, "custom": style}
    targets = [{"expr": it, "legendFormat": name, "range": True} for name, it in lines.items()]
    body = _panel("timeseries", title, about, targets, defaults)
    for name, it in (colours or {}).items():
        body["fieldConfig"]["overrides"].append(_override(name, {"color": _fixed(it)}))
    if len(lines) > 1 and not colours:
        for target, it in zip(body["targets"], [SKY, ORANGE, PURPLE], strict=False):
            of_query = _override(target["refId"], {"color": _fixed(it)}, by="byFrameRefID")
            body["fieldConfig"]["overrides"].append(of_query)
    legend: Json = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []}
    if not colours:
        legend |= {"displayMode": "table", "placement": "right", "calcs": ["lastNotNull", "max"]}
        legend |= {"sortBy": "Max", "sortDesc": True}
    body["options"] = {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}}
    body["maxDataPoints"] = 300
    if bars:
        # A bar needs several scrapes within it.
        body["interval"] = "1h"
    return Panel(width, 8, body)


def table(
    title: str,
    query: str,
    labels: dict[str, str],
    value: tuple[str, str],
    about: str = "",
    *,
    columns: dict[str, Json] | None = None,
    ascending_by: str | None = None,
    empty: str = "None",
    width: int = 12,
    height: int = 8,
) -> Panel:
    """`labels` has each label's heading, and `value` is the last column's heading and unit."""
    heading, unit = value
    headings = {**labels, "Value": heading}
    defaults = {"noValue": empty, "custom": {"align": "auto", "filterable": True}}
    body = _panel("table", title, about, [_instant(query, "table")], defaults)
    body["transformations"] = [
        {"id": "filterFieldsByName", "options": {"include": {"names": list(headings)}}},
        {
            "id": "organize",
            "options": {
                "indexByName": {name: n for n, name in enumerate(headings)},
                "renameByName": headings,
            },
        },
    ]
    for name, properties in {heading: {"unit": unit}, **(columns or {})}.items():
        body["fieldConfig"]["overrides"].append(_override(name, properties))
    order = {"displayName": ascending_by or heading, "desc": ascending_by is None}
    body["options"] = {"showHeader": True, "cellHeight": "sm", "sortBy": [order]}
    return Panel(width, height, body)


def _size_names() -> dict[str, str]:
    units = ["B", "KiB", "MiB", "GiB"]
    return {str(1 << power): f"{1 << power % 10} {units[power // 10]}" for power in range(36)}


def heatmap_by_size(title: str, query: str, row: str, about: str, height: int) -> Panel:
    """GB/s, by the label `row` and by message size. Grafana's own heatmap has time on one axis."""
    defaults = {
        "unit": "GBs",
        "min": 0,
        "fieldMinMax": True,
        "noValue": "-",
        "color": {"mode": "continuous-blues"},
        "custom": {"align": "center", "minWidth": 90, "cellOptions": {"type": "color-background"}},
    }
    body = _panel("table", title, about, [_instant(query, "table")], defaults)
    as_number = {"targetField": "size_bytes", "destinationType": "number"}
    cells = {"rowField": row, "columnField": "size_bytes", "valueField": "Value"}
    names = {f"{row}\\size_bytes": row.title(), **_size_names()}
    body["transformations"] = [
        {"id": "convertFieldType", "options": {"conversions": [as_number]}},
        {"id": "sortBy", "options": {"sort": [{"field": "size_bytes"}]}},
        {"id": "groupingToMatrix", "options": {**cells, "emptyValue": "null"}},
        {"id": "organize", "options": {"renameByName": names}},
    ]
    plain = {"custom.cellOptions": {"type": "auto"}, "custom.align": "left", "custom.width": 380}
    body["fieldConfig"]["overrides"].append(_override(row.title(), plain))
    body["options"] = {"showHeader": True, "cellHeight": "sm"}
    return Panel(COLUMNS, height, body)


def section(title: str) -> Panel:
    return Panel(COLUMNS, 1, {"type": "row", "title": title, "collapsed": False, "panels": []})


def choice(
    name: str, label: str, series: str, of: str, *, several: bool = False, usual: str = ""
) -> Json:
    """A variable with the values of the label `of`. "All" also takes series that lack the label."""
    variable: Json = {
        "type": "query",
        "name": name,
        "label": label,
        "datasource": DATASOURCE,
        "query": f"label_values({series}, {of})",
        "refresh": 2,
        "sort": 3 if of == "size_bytes" else 1,
    }
    if several:
        everything = {"text": "All", "value": "$__all"}
        variable |= {"multi": True, "includeAll": True, "allValue": ".*", "current": everything}
    elif usual:
        variable["current"] = {"text": usual, "value": usual}
    return variable


def _lay_out(panels: list[Panel]) -> list[Json]:
    placed: list[Json] = []
    x = y = row_height = 0
    for number, panel in enumerate(panels, start=1):
        if x + panel.width > COLUMNS:
            x, y, row_height = 0, y + row_height, 0
        place = {"x": x, "y": y, "w": panel.width, "h": panel.height}
        placed.append({"id": number, "gridPos": place, **panel.body})
        x, row_height = x + panel.width, max(row_height, panel.height)
    return placed


def dashboard(
    name: str, title: str, variables: list[Json], panels: list[Panel], span: str = "1h"
) -> Json:
    source = stat(
        "Data",
        'max(railsight_server_info{job="$job", simulated="true"})'
        ' or 0 * max(railsight_server_info{job="$job"})',
        "Whether these figures are of a real fabric, or of `railsight demo`.",
        mappings=words({"0": ("Live", GREY), "1": ("SIMULATED", PURPLE)}),
        empty="No server",
    )
    common: list[Json] = [
        {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"},
        choice("job", "Server", "railsight_server_info", "job"),
    ]
    top = {"type": "custom", "name": "top", "label": "Worst", "query": "5,10,25,100"}
    others = {"type": "dashboards", "title": "railsight", "tags": ["railsight"]}
    flags = ["asDropdown", "targetBlank", "keepTime", "includeVars"]
    return {
        "uid": f"railsight-{name}",
        "title": f"railsight: {title}",
        "tags": ["railsight"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "1m" if span.endswith("h") else "15m",
        "time": {"from": f"now-{span}", "to": "now"},
        "links": [{**others, "icon": "dashboard", "tooltip": "", **dict.fromkeys(flags, False)}],
        "templating": {
            "list": [*common, *variables, {**top, "current": {"text": "10", "value": "10"}}]
        },
        "panels": _lay_out([source, *panels]),
    }
