"""How ids, times and states are written."""

import time

from roust_protocol.durations import format_duration

COLOURS = {
    **dict.fromkeys(("running", "healthy", "ready", "succeeded", "held"), "green"),
    **dict.fromkeys(("pending", "waiting", "queued", "claiming", "restarting", "stopping"), "yellow"),
    **dict.fromkeys(("blocked", "unknown", "lagging", "ineligible"), "yellow"),
    **dict.fromkeys(("failed", "lost", "down", "unhealthy", "forced"), "red"),
}


def short(identifier: str) -> str:
    return identifier[:8]


def timestamp(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(at))


def relative(at: float) -> str:
    """Such as "5m12s ago" or "in 3h4m"."""
    seconds = round(at - time.time())
    span = abs(seconds) if abs(seconds) < 3600 else abs(seconds) // 60 * 60
    return f"in {format_duration(span)}" if seconds > 0 else f"{format_duration(span)} ago"


def when(at: float | None) -> str:
    return "" if at is None else f"{timestamp(at)} ({relative(at)})"
