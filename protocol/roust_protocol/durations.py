"""Durations as job files write them ("1h30m"), to and from seconds."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")


def parse_duration(text: str) -> float:
    if text != "0" and not re.fullmatch(f"(?:{_PART.pattern})+", text):
        raise ValueError(f'"{text}" is not a duration; write it like "500ms", "30s", "5m" or "1h30m"')
    return round(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text)), 9)


def format_duration(seconds: float) -> str:
    if 0 < abs(seconds) < 1:
        return f"{seconds * 1000:.3g}ms"
    minutes, rest = divmod(round(abs(seconds), 1), 60)
    hours, minutes = divmod(minutes, 60)
    text = "".join(f"{n:g}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if n)
    return ("-" if seconds < 0 else "") + (text or "0s")
