"""What is done to a full cluster, in this order. Each trial returns its figures."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from benchmarks.scale.fleet import Fleet, Scheduler
from roust_protocol.timings import Timings

_ALLOCS_PER_NODE = 50
_MOST_MB = 1500
_PROMPTLY = 0.5
_REPEATS = 5
_AT_REST = 0.5  # of a core
_SAVED = 'event="snapshot saved"'
_LEADING = "event=leading"
_PAST_ANY_VERDICT = 2 * Timings().node_silence


class Figure(NamedTuple):
    name: str
    value: float
    unit: str = ""
    limit: float | None = None

    @property
    def is_missed(self) -> bool:
        return self.limit is not None and self.value > self.limit

    def __str__(self) -> str:
        digits = 2 if self.unit in ("s", "x") else 0
        limit = "" if self.limit is None else f"{self.limit:,} {self.unit}" + " (missed)" * self.is_missed
        return f"| {self.name} | {self.value:,.{digits}f} {self.unit} | {limit} |"


async def fill(fleet: Fleet) -> list[Figure]:
    """With 45 jobs that have as many allocs as there are nodes, and one that has five times as many."""
    began = time.monotonic()
    counts = [5 * fleet.size] + [fleet.size] * (_ALLOCS_PER_NODE - 5)
    jobs = [await fleet.submit(count) for count in counts]
    async with _small_jobs_meanwhile(fleet) as waits:
        for job in jobs:
            await fleet.running(job)
    return [
        Figure(f"{sum(counts):,} allocs submitted in a row, all running", time.monotonic() - began, "s"),
        _worst("meanwhile", waits),
    ]


async def cost_per_placement(fleet: Fleet) -> list[Figure]:
    """All of the scheduler's CPU from submission to `running`, with the heartbeats that come meanwhile.

    Each sample begins at rest: one snapshot costs as much as all of them together.
    """

    async def microseconds(jobs: int, count: int, at_once: int) -> float:
        while await _share_of_a_core(fleet, 0.5) > _AT_REST:
            pass
        before, remaining = fleet.scheduler.cpu_seconds(), iter(range(jobs))

        async def run_some() -> None:
            for _ in remaining:
                await fleet.run(count)

        await asyncio.gather(*(run_some() for _ in range(at_once)))
        return (fleet.scheduler.cpu_seconds() - before) / (jobs * count) * 1e6

    big = [await microseconds(jobs=3, count=1000, at_once=3) for _ in range(_REPEATS)]
    small = [await microseconds(jobs=400, count=1, at_once=32) for _ in range(_REPEATS)]
    return [
        Figure(f"CPU per placement on {fleet.size:,} nodes, in {kind} jobs", statistics.median(costs), "µs")
        for kind, costs in (("1,000-alloc", big), ("one-alloc", small))
    ]


async def _share_of_a_core(fleet: Fleet, seconds: float) -> float:
    before = fleet.scheduler.cpu_seconds()
    await asyncio.sleep(seconds)
    return (fleet.scheduler.cpu_seconds() - before) / seconds


async def rest(fleet: Fleet) -> list[Figure]:
    return [Figure("CPU at rest", 100 * await _share_of_a_core(fleet, 10), "% of a core")]


async def _place_one(fleet: Fleet) -> float:
    began = time.monotonic()
    return await fleet.until(await fleet.submit(1), lambda group: group.pending + group.running > 0) - began


@asynccontextmanager
async def _small_jobs_meanwhile(fleet: Fleet) -> AsyncIterator[list[float]]:
    """One after another, with how long each took to be placed."""
    waits: list[float] = []
    ended = False

    async def submit() -> None:
        while not ended:
            waits.append(await _place_one(fleet))
            await asyncio.sleep(0.1)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(submit())
        yield waits
        ended = True


def _worst(when: str, waits: list[float], limit: float | None = None) -> Figure:
    return Figure(f"A one-alloc job placed {when}, worst of {len(waits)}", max(waits), "s", limit)


async def overtake(fleet: Fleet) -> list[Figure]:
    """The first small job goes as soon as the big one is accepted, and more follow until that runs."""
    firsts, others = [], []
    for _ in range(_REPEATS):
        big = await fleet.submit(fleet.size)
        async with _small_jobs_meanwhile(fleet) as waits:
            await fleet.running(big)
        firsts.append(waits[0])
        others += waits
        await _purge(fleet, big)
    return [
        _worst(f"right behind a {fleet.size:,}-alloc job", firsts, _PROMPTLY),
        _worst("at any time until that job runs", others, _PROMPTLY),
    ]


async def _purge(fleet: Fleet, job: str) -> None:
    """Returns once its allocs have gone from the nodes."""
    await fleet.client.stop_job(job, purge=True)
    fleet.counts[job] = 0
    while sum(view.allocs for view in await fleet.client.nodes()) > sum(fleet.counts.values()):
        await asyncio.sleep(1)


async def snapshot(fleet: Fleet) -> list[Figure]:
    """Big jobs come and go until the log is long enough for another to be saved."""
    saved = len(fleet.scheduler.logged(_SAVED))
    async with _small_jobs_meanwhile(fleet) as waits:
        while len(fleet.scheduler.logged(_SAVED)) == saved:
            await _purge(fleet, await fleet.run(fleet.size))
    records = fleet.scheduler.logged(r'event="snapshot written" records=(\d+)')
    return [
        Figure("Snapshots saved", len(fleet.scheduler.logged(_SAVED))),
        Figure("Records in the last", int(records[-1])),
        _worst("amid big jobs, purges and that snapshot", waits),
    ]


async def collect(fleet: Fleet) -> list[Figure]:
    async with _small_jobs_meanwhile(fleet) as waits:
        await fleet.client.collect_garbage()
    return [_worst("during a collection", waits)]


async def purge_largest(fleet: Fleet) -> list[Figure]:
    """A purge is one decision, however many allocs it stops."""
    count = fleet.counts[largest := fleet.largest]
    async with _small_jobs_meanwhile(fleet) as waits:
        await _purge(fleet, largest)
    await fleet.run(count)
    return [_worst(f"while {count:,} allocs are purged", waits)]


async def lose_nodes(fleet: Fleet) -> list[Figure]:
    client, doomed = fleet.client, set(fleet.doomed.nodes)
    lost = sum(view.allocs for view in await client.nodes() if view.node.name in doomed)
    falsely = fleet.scheduler.troubled_nodes()
    fleet.doomed.kill()
    began = time.monotonic()
    await fleet.scheduler.logs('event="node is down"', len(doomed))
    noticed = time.monotonic()
    async with _small_jobs_meanwhile(fleet) as waits:
        for job in [job for job, count in fleet.counts.items() if count > 1]:
            await fleet.running(job)
    groups = [view.groups["group"] for view in await client.jobs()]
    while any(group.running < group.desired for group in groups):
        groups = [view.groups["group"] for view in await client.jobs()]
    replaced = time.monotonic()
    assert sum(group.lost for group in groups) >= lost, "the dead nodes kept some of their allocs"
    falsely |= fleet.scheduler.troubled_nodes() - doomed
    return [
        Figure(f"{len(doomed):,} nodes killed at once, all marked down", noticed - began, "s"),
        Figure(f"Their {lost:,} allocs all running elsewhere", replaced - began, "s"),
        _worst("meanwhile", waits),
        Figure("Live nodes ever marked down or lagging", len(falsely), limit=0),
        Figure("Peak memory of the leader", fleet.scheduler.peak_mb(), "MB", _MOST_MB),
    ]


async def restart(fleet: Fleet) -> list[Figure]:
    fleet.scheduler.process.kill()
    began = time.monotonic()
    fleet.scheduler.process.start()
    await fleet.scheduler.logs(_LEADING, 2)
    return await _after_takeover(fleet, fleet.scheduler, began, "a restarted leader")


async def fail_over(fleet: Fleet) -> list[Figure]:
    """The standby loads the snapshot, and follows the log while the largest job is purged and run again."""
    standby = fleet.scheduler.another()
    standby.process.start()
    try:
        await standby.logs('event="snapshot loaded"')
        count = fleet.counts[largest := fleet.largest]
        await fleet.client.stop_job(largest, purge=True)
        await fleet.run(count)
        await asyncio.sleep(_PAST_ANY_VERDICT)
        assert not standby.logged(_LEADING), "the standby deposed a live leader"
        fleet.scheduler.process.kill()
        began = time.monotonic()
        await standby.logs(_LEADING)
        return await _after_takeover(fleet, standby, began, "a standby that took over", fleet.scheduler)
    finally:
        standby.process.kill()


async def _after_takeover(
    fleet: Fleet, leader: Scheduler, began: float, who: str, *before: Scheduler
) -> list[Figure]:
    await fleet.run(1)
    took = time.monotonic() - began
    await asyncio.sleep(_PAST_ANY_VERDICT)
    troubled = {node for each in (leader, *before) for node in each.troubled_nodes()}
    return [
        Figure(f"From the leader's death to a new job running, with {who}", took, "s"),
        Figure("Live nodes ever marked down or lagging", len(troubled - set(fleet.doomed.nodes)), limit=0),
        Figure(f"Peak memory of {who}", leader.peak_mb(), "MB", _MOST_MB),
    ]


TRIALS: tuple[Callable[[Fleet], Awaitable[list[Figure]]], ...] = (
    rest,
    overtake,
    snapshot,
    collect,
    purge_largest,
    lose_nodes,
    restart,
    fail_over,
)
