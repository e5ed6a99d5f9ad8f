"""What a check can find."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Severity = Literal["ok", "skipped", "warning", "problem"]

_MOST_NAMES = 5


class Finding(NamedTuple):
    severity: Severity
    text: str
    cure: str = ""


def problem(text: str, cure: str) -> Finding:
    return Finding("problem", text, cure)


def warning(text: str, cure: str) -> Finding:
    return Finding("warning", text, cure)


def listed(names: Iterable[object]) -> str:
    """A thousand nodes with one fault make one line."""
    ordered = sorted(map(str, names))
    hidden = len(ordered) - _MOST_NAMES
    return ", ".join(ordered[:_MOST_NAMES]) + (f" and {hidden} more" if hidden > 0 else "")
