"""Durations as flags take them and reads show them: a job file's, with days as well."""

from roust_protocol.durations import format_duration, parse_duration
from roust_protocol.timings import DAY

_LONGEST = 10 * 365 * DAY


def duration(text: str) -> float:
    """A flag's type. Raises ValueError."""
    if not 0 < (seconds := parse_duration(text, days=True)) <= _LONGEST:
        raise ValueError("it must be above zero and under ten years")
    return seconds


def roughly(seconds: float) -> str:
    """Such as "5m12s", "3h4m" or "89d23h"."""
    seconds = round(seconds)
    if seconds < 2 * DAY:
        return format_duration(seconds if seconds < 3600 else seconds // 60 * 60)
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days}d{hours}h" if hours else f"{days}d"
