"""An outage of the servers stops no task, and is never taken for the death of nodes."""

from itertools import pairwise
from math import inf

from tests.chaos.harms import KILLS_TASKS, SILENCE
from tests.chaos.history import grouped

_ASKED_FOR_BY = {
    "Updating": {"run"},
    "Scaled": {"scale"},
    "JobStopped": {"stop"},
    "Migrating": {"drain"},
    "Forced": {"force"},
}
_COMEBACK = 5.0  # for a daemon to start and connect on a busy machine


def only_silent_nodes_go_down(history):
    for node, after, before in _verdicts(history):
        if not history.harmed(SILENCE, after - _COMEBACK, before, node):
            yield before, f"{node} was marked down, though nothing kept it from being heard"


def tasks_stop_only_for_a_cause(history):
    commands = grouped(history.commands, lambda command: command.subject)
    for run in history.runs:
        stopped = min(run.told, run.ended)
        if stopped == inf or run.succeeded < inf:
            continue
        # A dead keeper's tasks are killed by the next one, which a later fault may hold up.
        if run.told == inf and history.harmed(KILLS_TASKS, run.born, run.ended, run.node):
            continue
        reason = history.stop_reason(run)
        asked = {c.kind for c in commands[run.job] + commands[run.node] if c.sent < stopped}
        if reason != "NodeLost" and not asked & _ASKED_FOR_BY.get(reason, set()):
            yield stopped, f"{run} was stopped, and nobody had asked for that ({reason or 'no reason'})"
        elif stopped < history.allocs[run.alloc].wanted_at:
            yield stopped, f"{run} was stopped while it was still meant to run"


def _verdicts(history):
    """Each node that was marked down, and the span in which that was decided."""
    for earlier, read in pairwise(history.node_reads):
        for node, seen in read.nodes.items():
            if seen.status == "down" and node in earlier.nodes and earlier.nodes[node].status != "down":
                yield node, earlier.asked, read.answered
    for seen in history.allocs.values():  # a witness of what no read caught
        if seen.stop_reason == "NodeLost":
            yield seen.node, seen.wanted_at, seen.stopped_by
