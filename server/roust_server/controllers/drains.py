"""Drains take turns: queued, claiming the lock, holding it while the node empties and its groups recover.

The scheduler moves the allocs of a drain that is `evicting`, at each group's pace.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.job import GroupKey
from roust_protocol.model.records import Alloc, Baseline, Drain
from roust_protocol.reasons import (
    AwaitingBatch,
    AwaitingExit,
    AwaitingLeftovers,
    AwaitingLock,
    NoRoom,
    Recovering,
    RoomIsQueued,
    Wait,
)
from roust_protocol.requests import CancelDrain, DrainNode
from roust_server.events import LockWritten, Moment
from roust_server.scheduler.feasibility import objection_to
from roust_server.state.changes import Change, RemoveDrain
from roust_server.state.columns import Kind
from roust_server.state.group_state import Standing
from roust_server.state.lookup import find_node
from roust_server.state.state import State


def request(state: State, command: DrainNode, moment: Moment) -> list[Change]:
    """Asking again changes the deadline, and keeps the place in the queue."""
    node = find_node(state, command.node)
    drain = state.drains.get(node.name) or Drain(node.name, node.fingerprint.pool, moment.index, moment.now)
    deadline = None if command.deadline is None else moment.now + command.deadline
    return [
        replace(node, eligible=False, drained_at=None),
        replace(drain, deadline=deadline, forced=drain.forced or command.force),
    ]


def cancel(state: State, command: CancelDrain) -> list[Change]:
    node = find_node(state, command.node)
    ended: list[Change] = [RemoveDrain(node.name)] if node.name in state.drains else []
    return ended if command.keep_ineligible else [*ended, replace(node, eligible=True, drained_at=None)]


def lock_holders(state: State) -> dict[str, dict[str, int]]:
    """What the lock should say: for each pool, the tickets of its holders, by node."""
    holders: dict[str, dict[str, int]] = {kind.pool: {} for kind in state.columns.kinds}
    for drain in state.drains.values():
        if drain.turn != "queued":
            holders.setdefault(drain.pool, {})[drain.node] = drain.ticket
    return holders


def grant_turns(state: State, event: LockWritten) -> list[Change]:
    return [
        replace(drain, turn="held", baselines=tuple(_baselines(state, drain.node)), waits=())
        for drain in state.drains.values()
        if drain.turn == "claiming" and drain.ticket in event.tickets
    ]


def advance(state: State, now: float) -> list[Change]:
    busy_pools = {drain.pool for drain in state.drains.values() if drain.turn != "queued"}
    changes: list[Change] = []
    for drain in state.drains.values():
        if not drain.forced and drain.deadline is not None and now >= drain.deadline:
            changes.append(replace(drain, forced=True))
        elif drain.evicting:
            changes += _follow_eviction(state, drain, now)
        elif drain.pool not in busy_pools:
            busy_pools.add(drain.pool)
            changes.append(replace(drain, turn="claiming", waits=(AwaitingLock(),)))
    return changes


def _baselines(state: State, node: str) -> Iterator[Baseline]:
    """How available each service group on the node is, counting allocs that are on their way to health."""
    staying = (alloc for alloc in state.on_node(node) if alloc.live and not alloc.stopped_because)
    for key in dict.fromkeys(alloc.group_key for alloc in staying):
        if state.jobs[key.job].spec.type == "service":
            allocs = state.jobs[key.job].group(key.name)
            starting = sum(alloc.progress.healthy is None for alloc in allocs.allocs(Standing.IDLE))
            yield Baseline(key, allocs.count(Standing.AVAILABLE, Standing.UNPROVEN) + starting)


def _follow_eviction(state: State, drain: Drain, now: float) -> Iterator[Change]:
    remaining = [alloc for alloc in state.on_node(drain.node) if alloc.live or not alloc.stopped_because]
    recovering = list(_recovering(state, drain))
    node = state.nodes[drain.node]
    leftovers = [AwaitingLeftovers()] if node.leftovers and node.status != "down" else []
    is_empty = not remaining and not leftovers
    if is_empty and node.drained_at is None:
        yield replace(node, drained_at=now)
    if is_empty and not recovering:
        yield RemoveDrain(drain.node)
        return
    troubled = [alloc.group_key for alloc in remaining] + [wait.group for wait in recovering]
    causes = (wait for group in dict.fromkeys(troubled) for wait in _causes(state, group))
    waits = (*_lingering(state, remaining), *leftovers, *recovering, *causes)
    if waits != drain.waits:
        yield replace(drain, waits=waits)


def _lingering(state: State, remaining: list[Alloc]) -> Iterator[Wait]:
    stopping = Counter(alloc.group_key for alloc in remaining if alloc.stopped_because)
    staying = Counter(alloc.group_key for alloc in remaining if not alloc.stopped_because)
    yield from (AwaitingExit(group, count) for group, count in stopping.items())
    yield from (AwaitingBatch(g, n) for g, n in staying.items() if state.jobs[g.job].spec.type == "batch")


def _recovering(state: State, drain: Drain) -> Iterator[Recovering]:
    for baseline in drain.baselines:
        job = state.jobs.get(baseline.group.job)
        if job and not job.head.stopped and job.spec.type == "service":
            group = job.spec.group(baseline.group.name)
            available = job.group(baseline.group.name).count(Standing.AVAILABLE)
            if group and available < (before := min(baseline.available, group.count)):
                yield Recovering(baseline.group, available, before)


def _causes(state: State, group: GroupKey) -> Iterator[Wait]:
    """What the scheduler says that the group is waiting for."""
    job = state.jobs.get(group.job)
    for wait in job.open_evaluation.waits if job and job.open_evaluation else ():
        if getattr(wait, "group", None) == group and not isinstance(wait, AwaitingExit):
            yield wait
            if isinstance(wait, NoRoom) and (node := _queued_node_with_room(state, wait)):
                yield RoomIsQueued(group, node)


def _queued_node_with_room(state: State, wait: NoRoom) -> str | None:
    job = state.jobs[wait.group.job].spec
    group = job.group(wait.group.name)
    for drain in state.drains.values():
        if_cancelled = Kind.of(replace(state.nodes[drain.node], eligible=True))
        suitable = group and not drain.evicting and not objection_to(if_cancelled, job, group)
        if suitable and wait.ask.fits_in(state.columns.free_on(drain.node)):
            return drain.node
    return None
