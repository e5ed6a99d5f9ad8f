"""Updates and drains share one count of what is out of service, and each keeps to its limit.

Only what they themselves stopped is counted, since the leader cannot know at once what else has died.
"""

from itertools import pairwise
from math import inf
from typing import NamedTuple

from tests.chaos.history import Run, grouped

_TICK = 0.05  # a process's birth is known to a tick of the kernel


class _Outage(NamedTuple):
    run: Run
    until: float
    limit: int


def stops_keep_to_their_limits(history):
    commands = history.job_commands()
    for job, runs in grouped(history.runs, lambda run: run.job).items():
        outages = list(_outages(history, history.policies[job], runs, commands[job]))
        for outage in outages:
            at = outage.run.told
            out = [other for other in outages if other.run.told <= at < other.until]
            # Orders reach their nodes in any order, so any of these may have been decided last.
            limit = max((other.limit for other in out), default=0)
            if outage in out and len({other.run.index for other in out}) > limit:
                yield at, f"out at once, with a limit of {limit}: {', '.join(str(o.run) for o in out)}"


def _outages(history, policy, runs, commands):
    limits = {"Updating": policy.update, "Migrating": policy.migrate} if policy.type == "service" else {}
    by_alloc = grouped(runs, lambda run: run.alloc)
    for run in runs:
        seen = history.allocs.get(run.alloc)
        # One that has yet to prove its health, or to prove it again, may always go.
        if seen and seen.stop_reason in limits and seen.was_healthy and len(by_alloc[run.alloc]) == 1:
            successors = (
                other.born for other in runs if other.born > run.born and _succeeds(history, other, run)
            )
            back = min(successors, default=inf) + policy.min_healthy - _TICK
            yield _Outage(run, min(back, _shrunk_at(commands, seen.wanted_at)), limits[seen.stop_reason])


def _succeeds(history, later, run):
    """After scaling down, a replacement may take a lower index."""
    return later.index == run.index or run.alloc in history.forerunners(later.alloc)


def _shrunk_at(commands, since):
    """A slot that the job gives up is not out of service."""
    for before, command in pairwise(commands):
        if command.count < before.count and _settled_by(commands, command) > since:
            return command.sent
    return inf


def _settled_by(commands, command):
    return min((c.answered for c in commands if c.sent >= command.sent and c.acknowledged), default=inf)
