"""Drains take turns: queued, claiming the lock, holding it while the node empties and its groups recover.

The scheduler moves the allocs of a drain that is `evicting`, at each group's pace. Those of system jobs
are not moved but stopped, once nothing else is left for them to serve.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.commands import CancelDrain, DrainNode
from roust_protocol.model.records import Baseline, Drain, DrainNote, Node
from roust_server.controllers.drain_waits import goes_last, recovering, remaining, unaccounted
from roust_server.events import LockWritten, Moment
from roust_server.state.changes import Change, RemoveDrain
from roust_server.state.group_state import Standing
from roust_server.state.lookup import find_node
from roust_server.state.state import State


def request(state: State, command: DrainNode, actor: str, moment: Moment) -> list[Change]:
    """Asking again changes the deadline, and keeps the place in the queue."""
    node = find_node(state, command.node)
    drain = state.drains.get(node.name) or Drain(node.name, node.fingerprint.pool, moment.index, moment.now)
    deadline = None if command.deadline is None else moment.now + command.deadline
    forced, so_far = drain.forced or command.force, _under_way(node)
    started_at, meta = (so_far.started_at, so_far.meta) if so_far else (moment.now, {})
    meta, ignore_system = command.meta or meta, command.ignore_system
    note = DrainNote("draining", started_at, moment.now, actor, meta, deadline, forced, ignore_system)
    changes: list[Change] = [
        replace(node, eligible=False, drained_at=None, changed_by=actor, last_drain=note),
        replace(drain, deadline=deadline, forced=forced, ignore_system=ignore_system),
    ]
    if drain.pool not in (pools := state.cluster.locked_pools):
        changes.append(replace(state.cluster, locked_pools=(*pools, drain.pool)))
    return changes


def cancel(state: State, command: CancelDrain, actor: str, now: float) -> list[Change]:
    node = find_node(state, command.node)
    ended: list[Change] = [RemoveDrain(node.name)] if node.name in state.drains else []
    if not command.keep_ineligible:
        node = replace(node, eligible=True, drained_at=None)
    if note := _under_way(node):
        note = replace(
            note, status="canceled", updated_at=now, asked_by=actor, meta=command.meta or note.meta
        )
    return [*ended, replace(node, changed_by=actor, last_drain=note or node.last_drain)]


def with_drain_complete(node: Node, now: float) -> Node:
    note = _under_way(node)
    return replace(node, last_drain=replace(note, status="complete", updated_at=now)) if note else node


def _under_way(node: Node) -> DrainNote | None:
    return node.last_drain if node.last_drain and node.last_drain.status == "draining" else None


def lock_holders(state: State) -> dict[str, dict[str, int]]:
    """What the lock should say: for each pool, the tickets of its holders, by node."""
    holders: dict[str, dict[str, int]] = {pool: {} for pool in state.cluster.locked_pools}
    for drain in state.drains.values():
        if drain.turn != "queued":
            holders[drain.pool][drain.node] = drain.ticket
    return holders


def grant_turns(state: State, event: LockWritten) -> list[Change]:
    return [
        replace(drain, turn="held", baselines=tuple(_baselines(state, drain.node)))
        for drain in state.drains.values()
        if drain.turn == "claiming" and drain.ticket in event.tickets
    ]


def advance(state: State, now: float) -> list[Change]:
    busy_pools = {drain.pool for drain in state.drains.values() if drain.under_way}
    changes: list[Change] = []
    for drain in state.drains.values():
        if not drain.forced and drain.deadline is not None and now >= drain.deadline:
            busy_pools.add(drain.pool)
            changes.append(replace(drain, forced=True))
        elif drain.evicting:
            changes += _follow_eviction(state, drain, now)
        elif drain.pool not in busy_pools:
            busy_pools.add(drain.pool)
            changes.append(replace(drain, turn="claiming"))
    return changes


def _baselines(state: State, node: str) -> Iterator[Baseline]:
    """How available each service group on the node is."""
    staying = (alloc for alloc in state.on_node(node) if alloc.live and not alloc.stopped_because)
    for key in dict.fromkeys(alloc.group_key for alloc in staying):
        if state.jobs[key.job].spec.type == "service":
            allocs = state.jobs[key.job].group(key.name)
            starting = sum(alloc.progress.healthy is None for alloc in allocs.allocs(Standing.IDLE))
            yield Baseline(key, allocs.count(Standing.AVAILABLE), allocs.count(Standing.UNPROVEN) + starting)


def _follow_eviction(state: State, drain: Drain, now: float) -> Iterator[Change]:
    if any(unaccounted(state, drain)):
        return
    if any(remaining(state, drain)):
        if not drain.only_system_left and all(goes_last(state, alloc) for alloc in remaining(state, drain)):
            yield replace(drain, only_system_left=True)
        return
    if (node := state.nodes[drain.node]).drained_at is None:
        yield replace(with_drain_complete(node, now), drained_at=now)
    if not any(recovering(state, drain)):
        yield RemoveDrain(drain.node)
