"""No fault is a surprise to a daemon."""

import re
from math import inf

from tests.chaos.harms import FULL_DISK

_CRASH = re.compile(r"Traceback \(most recent call last\)|panic: |fatal error: |never retrieved")
_LAG = 1.0  # an exit comes a little after the write that failed


def none_logs_a_traceback(history):
    for name, text in history.logs.items():
        if lines := [text.count("\n", 0, crash.start()) + 1 for crash in _CRASH.finditer(text)]:
            yield inf, f"{name} has {len(lines)}, the first at line {lines[0]}"


def none_exits_by_itself(history):
    for exit in history.exits:
        if not history.harmed(FULL_DISK, exit.at - _LAG, exit.at, exit.machine):
            yield exit.at, f"the daemon of {exit.machine} exited with {exit.code}"
