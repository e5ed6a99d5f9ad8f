"""Nodes drain in turn, and only `--force` passes the queue."""

from math import inf
from typing import NamedTuple

from tests.chaos.harms import SILENCE

_LAG = 0.5  # a machine's init may see an end this late


class _Drain(NamedTuple):
    node: str
    forced: bool
    sent: float
    acknowledged: float
    called_off: float  # when the first cancel was sent
    over: float  # and when one was answered


def one_turn_at_a_time(history):
    """Going by what the cluster says."""
    drains = list(_drains(history))
    for read in history.node_reads:
        queue = sorted((s.ticket, node, s.turn) for node, s in read.nodes.items() if s.turn and not s.forced)
        for _, node, turn in queue[1:]:
            if turn != "queued":
                yield read.answered, f"{node} has its turn while {queue[0][1]} is ahead of it"
        for node in (node for node, seen in read.nodes.items() if seen.forced):
            if not any(
                d.node == node and d.forced and d.sent < read.answered and read.asked < d.over for d in drains
            ):
                yield read.answered, f"the drain of {node} is forced, and nobody asked for that"


def evictions_wait_their_turn(history):
    """Going by what tasks did: none is evicted while a node that is ahead in the queue still runs some."""
    drains = list(_drains(history))
    for run in history.runs:
        if history.stop_reason(run) != "Migrating" or run.told == inf:
            continue
        undecided = history.allocs[run.alloc].wanted_at
        own = [drain for drain in drains if drain.node == run.node and drain.sent < run.told]
        if not own:
            yield run.told, f"{run} was evicted from a node that nobody had drained"
            continue
        for ahead in drains:
            if ahead.acknowledged < min(own[-1].sent, undecided) and run.told < ahead.called_off:
                # What a node runs while it is down counts as gone.
                if history.harmed(SILENCE, ahead.sent - history.timings.node_silence, run.told, ahead.node):
                    continue
                for left in history.runs:
                    if left.node == ahead.node and left.started < run.told < left.ended - _LAG:
                        yield run.told, f"{run} was evicted while {left} still ran"


def _drains(history):
    for node, commands in history.node_commands().items():
        for command in commands:
            if command.kind != "cancel" and command.result != "refused":
                cancels = [c for c in commands if c.kind == "cancel" and c.sent > command.sent]
                called_off = min((cancel.sent for cancel in cancels), default=inf)
                over = min((cancel.answered for cancel in cancels if cancel.acknowledged), default=inf)
                yield _Drain(node, command.kind == "force", command.sent, command.answered, called_off, over)
