"""Following a job by its summary, which costs the same whatever its size."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from shlex import quote
from typing import Literal

from roust import Client
from roust_cli.follow import verdicts
from roust_cli.follow.display import follow
from roust_cli.follow.frames import AllocRow, Frame, Meter, Verdict
from roust_cli.namespaces import namespace_flag
from roust_cli.status.jobs import total
from roust_protocol.model.records import Alloc, Outcome
from roust_protocol.reasons import RescheduleDelay
from roust_protocol.views import JobView

Goal = Literal["started", "finished", "stopped"]

_STATUSES = ("queued", "pending", "running", "complete", "failed", "lost", "unknown")
_MOST_ROWS = 12  # a job with more allocs than this is shown by its counts
_CHEAP_LISTING = 200  # allocs, history included
_SMALL_PAUSE, _BIG_PAUSE = 0.03, 0.25  # between looks, so that a burst of changes costs one
_STALL = 10.0


async def follow_job(client: Client, outcome: Outcome, goal: Goal) -> int:
    frames = _JobFollower(client, goal, outcome.version).frames(outcome.subject)
    return await follow(
        frames, f"roust job status{namespace_flag(client.namespace)} {quote(outcome.subject)}"
    )


class _JobFollower:
    def __init__(self, client: Client, goal: Goal, version: int | None) -> None:
        self._client, self._goal, self._version = client, goal, version
        self._shown: set[str] = set()
        self._failures = self._healthy = 0
        self._stalled_at = time.monotonic() + _STALL

    async def frames(self, job_id: str) -> AsyncIterator[Frame]:
        async for job in self._client.watch_job(job_id):
            small = _is_small(job)
            allocs = await self._client.job_allocs(job_id) if small or self._needs_allocs(job) else []
            yield Frame(
                [_meter(job, name, self._goal) for name in job.groups],
                self._rows(allocs, small),
                verdicts.waits(job),
                self._verdict(job, allocs),
            )
            await asyncio.sleep(_SMALL_PAUSE if small else _BIG_PAUSE)

    def _needs_allocs(self, job: JobView) -> bool:
        """A big job is listed only to explain its end, a new failure, or a stall."""
        if self._goal != "started" or job.type == "batch":
            return self._goal == "finished" and job.status == "dead"
        if not verdicts.is_planned(job):
            return False
        now, failures, healthy = time.monotonic(), total(job, "failed"), total(job, "healthy")
        needed = failures != self._failures or (healthy == self._healthy and now >= self._stalled_at)
        if needed or healthy != self._healthy:
            self._failures, self._healthy, self._stalled_at = failures, healthy, now + _STALL
        return needed

    def _verdict(self, job: JobView, allocs: Sequence[Alloc]) -> Verdict | None:
        if self._goal == "stopped":
            return verdicts.stopped(job)
        if self._goal == "finished":
            ended = verdicts.finished(job, allocs) if job.status == "dead" else None
            return verdicts.overtaken(job, None) or ended
        if hindered := verdicts.overtaken(job, self._version) or verdicts.no_room(job):
            return hindered
        if job.type == "batch":
            return verdicts.placed(job)
        return verdicts.healthy(job) or verdicts.failing(job, allocs)

    def _rows(self, allocs: Sequence[Alloc], small: bool) -> list[AllocRow]:
        self._shown |= {alloc.id for alloc in allocs if alloc.live or not alloc.stopped_because}
        current = [alloc for alloc in allocs if alloc.id in self._shown and not alloc.next]
        rows = [AllocRow.of(alloc) for alloc in sorted(current, key=lambda a: (a.group, a.index))]
        return rows if small else [row for row in rows if row.state == "restarting"][:_MOST_ROWS]


def _meter(job: JobView, name: str, goal: Goal) -> Meter:
    group = job.groups[name]
    live = group.pending + group.running
    if goal == "stopped":
        return Meter(name, int(not live), 1, f"{live} still to exit" if live else "all exited")
    # The summary's own counts of ended allocs include history, so a batch job's progress is what is not left.
    retries = sum(
        w.count for w in verdicts.waits(job) if isinstance(w, RescheduleDelay) and w.group.name == name
    )
    unplaced = group.desired - live if verdicts.is_being_planned(job) else group.queued + retries
    if job.type == "service":
        done, word = group.healthy, "healthy"
    elif goal == "finished":
        done, word = group.desired - unplaced - live, "ended"
    else:
        done, word = group.desired - unplaced, "placed"
    done = max(0, min(done, group.desired))
    counts = [f"{n} {status}" for status in ("running", "pending", "queued") if (n := getattr(group, status))]
    return Meter(name, done, group.desired, ", ".join([f"{done}/{group.desired} {word}", *counts]))


def _is_small(job: JobView) -> bool:
    active = max(total(job, "desired"), total(job, "pending", "running"))
    return active <= _MOST_ROWS and total(job, *_STATUSES) <= _CHEAP_LISTING
