"""What each drain is waiting for. It is worked out when asked, since it changes with every report."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.job import GroupKey
from roust_protocol.model.records import Alloc, Drain
from roust_protocol.reasons import Ahead, YetToRejoin
from roust_protocol.waits import (
    AwaitingBatch,
    AwaitingExit,
    AwaitingLeftovers,
    AwaitingLock,
    NoRoom,
    Queued,
    Recovering,
    RoomIsQueued,
    Wait,
)
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.vacancy import Vacancy
from roust_server.state.group_state import Standing
from roust_server.state.lookup import find_group
from roust_server.state.state import State


def remaining(state: State, drain: Drain) -> Iterator[Alloc]:
    """Allocs that were lost with their node count as gone."""
    for alloc in state.on_node(drain.node):
        if (alloc.live or not alloc.stopped_because) and not (
            drain.ignore_system and goes_last(state, alloc)
        ):
            yield alloc


def goes_last(state: State, alloc: Alloc) -> bool:
    """A system job may serve the node's other work, by shipping its logs for one."""
    return not alloc.stopped_because and state.jobs[alloc.job].spec.type == "system"


def unaccounted(state: State, drain: Drain) -> Iterator[Wait]:
    """Why the node may be running allocs that we do not know of."""
    node = state.nodes[drain.node]
    if isinstance(node.because, Ahead | YetToRejoin):
        yield node.because
    elif node.leftovers and node.status != "down":
        yield AwaitingLeftovers()


def recovering(state: State, drain: Drain) -> Iterator[Recovering]:
    for baseline in drain.baselines:
        job = state.jobs.get(baseline.group.job)
        # A job that is held for others has been stopped since the turn began.
        if not job or job.head.stopped or job.head.awaited or job.spec.type != "service":
            continue
        if group := job.spec.group(baseline.group.name):
            allocs = job.group(group.name)
            # Health that the group never had is waited for only until it has shown that it cannot get there.
            failing = allocs.count(Standing.ENDED, Standing.GIVEN_UP)
            failing += sum(alloc.progress.healthy is False for alloc in allocs.allocs(Standing.IDLE))
            before = min(group.count, baseline.available + max(0, baseline.hopeful - failing))
            if (available := allocs.count(Standing.AVAILABLE)) < before:
                yield Recovering(baseline.group, available, before)


def explained(state: State) -> dict[str, Drain]:
    """The drains by node, in the order of the queue, each with its `waits`."""
    ahead = {drain.pool: drain.node for drain in state.drains.values() if drain.under_way}
    positions: Counter[str] = Counter()
    drains = {}
    for drain in state.drains.values():
        if drain.evicting:
            waits = tuple(_eviction_waits(state, drain))
        elif drain.under_way:
            waits = (AwaitingLock(),)
        else:
            positions[drain.pool] += 1
            waits = (Queued(positions[drain.pool], ahead.get(drain.pool, "")),)
        drains[drain.node] = replace(drain, waits=waits)
    return drains


def _eviction_waits(state: State, drain: Drain) -> Iterator[Wait]:
    stopping = Counter(alloc.group_key for alloc in remaining(state, drain) if alloc.stopped_because)
    staying = Counter(alloc.group_key for alloc in remaining(state, drain) if not alloc.stopped_because)
    unrecovered = list(recovering(state, drain))
    yield from (AwaitingExit(group, count) for group, count in stopping.items())
    yield from (AwaitingBatch(g, n) for g, n in staying.items() if state.jobs[g.job].spec.is_batch)
    yield from unaccounted(state, drain)
    yield from unrecovered
    groups = dict.fromkeys([*staying, *(wait.group for wait in unrecovered)])
    yield from dict.fromkeys(held for group in groups if (held := state.jobs[group.job].head.held))
    for group in groups:
        if not state.jobs[group.job].spec.per_node:  # how it fares on other nodes holds no drain up
            yield from _scheduler_waits(state, group)


def _scheduler_waits(state: State, group: GroupKey) -> Iterator[Wait]:
    evaluation = state.jobs[group.job].open_evaluation
    for wait in evaluation.waits if evaluation else ():
        if getattr(wait, "group", None) == group and not isinstance(wait, AwaitingExit):
            yield wait
            if isinstance(wait, NoRoom) and (node := _queued_node_with_room(state, wait)):
                yield RoomIsQueued(group, node)


def _queued_node_with_room(state: State, wait: NoRoom) -> str | None:
    job = state.jobs[wait.group.job].spec
    group = find_group(job, wait.group.name)
    needs, demand = Needs.of(job, group), Demand.of(group)
    for drain in state.drains.values():
        if_cancelled = replace(state.nodes[drain.node], eligible=True)
        suitable = not drain.evicting and not needs.objection_to(if_cancelled)
        if suitable and Vacancy.on(state, drain.node).fits(demand):
            return drain.node
    return None
