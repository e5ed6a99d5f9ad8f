"""Durations as job files write them ("1h30m"), to and from seconds."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")


def parse_duration(text: str, *, days: bool = False) -> float:
    """Job files have no days, as Nomad's have none."""
    if (text != "0" and not re.fullmatch(f"(?:{_PART.pattern})+", text)) or ("d" in text and not days):
        examples = '"30s", "5m", "1h30m" or "90d"' if days else '"500ms", "30s", "5m" or "1h30m"'
        raise ValueError(f'"{text}" is not a duration; write it like {examples}')
    return round(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text)), 9)


def format_duration(seconds: float) -> str:
    if 0 < abs(seconds) < 1:
        return f"{seconds * 1000:.3g}ms"
    minutes, rest = divmod(round(abs(seconds), 1), 60)
    hours, minutes = divmod(minutes, 60)
    text = "".join(f"{n:g}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if n)
    return ("-" if seconds < 0 else "") + (text or "0s")
