"""Waiting for a job by its summary, which costs the same whatever its size."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import roust.verdicts as verdicts
from roust.jobs import Jobs
from roust.verdicts import NO_ROOM, Verdict, total
from roust_protocol.errors import Refused, RoustError, quoted
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import counted
from roust_protocol.views import JobView

Goal = Literal["placed", "started", "finished", "stopped"]

SMALL_JOB = 12  # allocs

_STATUSES = ("queued", "pending", "running", "complete", "failed", "lost", "unknown")
_CHEAP_LISTING = 200  # allocs, history included
_SMALL_PAUSE, _BIG_PAUSE = 0.03, 0.25  # between looks, so that a burst of changes costs one
_STALL = 10.0


class JobFailed(RoustError):
    """What was waited for has not come about. `exit_code` is the one that `roust job run` would give."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.exit_code, self.allocs = verdict.exit_code, verdict.failed

    def __str__(self) -> str:
        verdict: Verdict = self.args[0]
        return "\n  ".join((verdict.headline, *verdict.details))


class OutOfRoom(JobFailed):
    """The job is accepted, and what is missing starts by itself when room appears."""


class TimedOut(RoustError, TimeoutError):
    """The wait is over, but the work goes on."""


class Sighting(NamedTuple):
    job: JobView
    allocs: Sequence[Alloc]  # of a big job, only when they have something to explain
    verdict: Verdict | None  # the last sighting has one


class Waiter(Jobs):
    async def wait(
        self, job: str, until: Goal | None = None, *, version: int | None = None, timeout: float | None = None
    ) -> JobView:
        """By default until a service is healthy, or a batch job has finished and succeeded.

        For a periodic or parameterized job, until it is ready to launch.

        Raises JobFailed, or TimedOut after `timeout` seconds. Given a version, it fails if another follows.
        """
        last = None
        try:
            async with asyncio.timeout(timeout):
                async for last in self.follow_job(job, until, version=version):  # noqa: B007
                    pass
        except TimeoutError:
            if last is None:
                raise TimedOut(f'the cluster said nothing of job "{job}" within {timeout:g}s') from None
            aim, *hindrances = _still_awaited(last.job, until or _usual_goal(last.job))
            waited = f'waited {timeout:g}s for job "{last.job.key}" to {aim}'
            raise TimedOut(f"{waited}: {'; '.join(hindrances)}") from None
        assert last and last.verdict
        if last.verdict.exit_code:
            is_out_of_room = last.verdict.exit_code == NO_ROOM and not (
                last.verdict.failed or verdicts.awaited(last.job)
            )
            raise (OutOfRoom if is_out_of_room else JobFailed)(last.verdict)
        return last.job

    async def follow_job(
        self, job: str, until: Goal | None = None, *, version: int | None = None
    ) -> AsyncIterator[Sighting]:
        """The job's progress, up to the verdict that `wait` goes by."""
        if until not in (None, *get_args(Goal)):
            raise Refused(f"cannot wait until {quoted(until)}; choose from {', '.join(get_args(Goal))}")
        lookout = _Lookout()
        async for view in self.watch_job(job):
            goal, small = until or _usual_goal(view), is_small(view)
            if goal == "finished" and not view.is_batch:
                raise Refused(f'job "{view.key}" is a {view.type}, which never finishes')
            if goal == "finished" and verdicts.is_parent(view):
                raise Refused(f'job "{view.key}" only launches other jobs; wait for one of its children')
            allocs = await self.job_allocs(job) if small or lookout.needs_allocs(view, goal) else []
            verdict = _verdict(view, allocs, goal, version)
            yield Sighting(view, allocs, verdict)
            if verdict:
                return
            await asyncio.sleep(_SMALL_PAUSE if small else _BIG_PAUSE)


def is_small(job: JobView) -> bool:
    active = max(total(job, "desired"), total(job, "pending", "running"))
    return active <= SMALL_JOB and total(job, *_STATUSES) <= _CHEAP_LISTING


class _Lookout:
    def __init__(self) -> None:
        self._failures = self._healthy = 0
        self._stalled_at = time.monotonic() + _STALL

    def needs_allocs(self, job: JobView, goal: Goal) -> bool:
        """A big job is listed only to explain its end, a new failure, or a stall."""
        if goal != "started" or job.is_batch:
            return goal == "finished" and job.status == "dead"
        if not verdicts.is_planned(job):
            return False
        now, failures, healthy = time.monotonic(), total(job, "failed"), total(job, "healthy")
        needed = failures != self._failures or (healthy == self._healthy and now >= self._stalled_at)
        if needed or healthy != self._healthy:
            self._failures, self._healthy, self._stalled_at = failures, healthy, now + _STALL
        return needed


def _usual_goal(job: JobView) -> Goal:
    return "finished" if job.is_batch and not verdicts.is_parent(job) else "started"


def _verdict(job: JobView, allocs: Sequence[Alloc], goal: Goal, version: int | None) -> Verdict | None:
    if goal == "stopped":
        return verdicts.stopped(job)
    if goal == "finished":
        ended = verdicts.finished(job, allocs) if job.status == "dead" else None
        return verdicts.overtaken(job, None) or ended
    if goal == "placed" and job.stopped:
        return verdicts.stopped(job)
    if hindered := verdicts.overtaken(job, version) or verdicts.no_room(job):
        return hindered
    if verdicts.is_parent(job):
        return verdicts.ready_to_launch(job)
    if verdicts.awaited(job):
        return verdicts.hopeless(job)
    if goal == "placed" or job.is_batch:
        return verdicts.placed(job)
    return verdicts.healthy(job) or verdicts.failing(job, allocs)


def _still_awaited(job: JobView, goal: Goal) -> Iterator[str]:
    """The aim, and then what stands in its way."""
    if goal == "started" and not job.is_batch:
        yield "be healthy"
        yield f"it has {total(job, 'healthy')} of {counted(total(job, 'desired'), 'alloc')} healthy"
    else:
        yield {"finished": "finish", "stopped": "stop"}.get(goal, "be placed")
        yield f"it has {counted(total(job, 'running'), 'alloc')} running and {total(job, 'pending')} pending"
    yield from map(str, verdicts.waits(job))
