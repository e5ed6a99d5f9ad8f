"""How ids, times and states are written."""

import time

from roust_cli.durations import roughly

COLOURS = {
    **dict.fromkeys(("running", "healthy", "ready", "succeeded", "held", "current", "ok"), "green"),
    **dict.fromkeys(("pending", "waiting", "queued", "claiming", "restarting", "stopping"), "yellow"),
    **dict.fromkeys(
        ("blocked", "unknown", "lagging", "ineligible", "starting", "unconfirmed", "rejoining", "warning"),
        "yellow",
    ),
    **dict.fromkeys(("failed", "lost", "down", "unhealthy", "forced", "ahead", "problem"), "red"),
}


def short(identifier: str) -> str:
    return identifier[:8]


def size(count: int) -> str:
    """Of bytes."""
    return f"{count / 2**30:.1f} GB" if count >= 2**30 else f"{count // 2**20} MB"


def timestamp(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(at))


def relative(at: float) -> str:
    """Such as "5m12s ago" or "in 3h4m"."""
    seconds = round(at - time.time())
    return f"in {roughly(seconds)}" if seconds > 0 else f"{roughly(-seconds)} ago"


def when(at: float | None) -> str:
    return "" if at is None else f"{timestamp(at)} ({relative(at)})"
