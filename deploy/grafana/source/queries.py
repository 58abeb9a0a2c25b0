"""Pieces of PromQL that keep a panel to a few lines in a fleet of any size."""


def server(metric: str, *matchers: str) -> str:
    """The chosen server's series."""
    return metric + "{" + ", ".join(['job="$job"', *matchers]) + "}"


def rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


# A plain topk chooses anew at each step, and so draws every series that was ever among the first.
def highest(gauge: str) -> str:
    return f"{gauge} and topk($top, avg_over_time({gauge}[$__range] @ end()) > 0)"


def fastest_rising(counter: str) -> str:
    return f"{rate(counter)} and topk($top, rate({counter}[$__range] @ end()) > 0)"


def busiest(counter: str, capacity: str) -> str:
    """As shares of their links' rates."""
    chosen = f"topk($top, rate({counter}[$__range] @ end()) / {capacity} @ end())"
    return f"({rate(counter)} and {chosen}) / {capacity}"
