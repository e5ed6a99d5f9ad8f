"""When there is no more point in following a job, and what to say then. None means "not yet"."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from roust_protocol.model.records import Alloc
from roust_protocol.reasons import counted
from roust_protocol.views import JobView
from roust_protocol.waits import (
    AwaitingExit,
    AwaitingJob,
    NextLaunch,
    NoRoom,
    Preempting,
    RescheduleDelay,
    Sparing,
    Wait,
)

FAILED = 1
NO_ROOM = 2

_EXPLAINED = 3  # failed allocs; the rest tend to tell the same story
_TELLING_EVENTS = ("Terminated", "Driver Failure", "Not Restarting")


class Verdict(NamedTuple):
    exit_code: int
    headline: str
    details: Sequence[str] = ()
    failed: Sequence[Alloc] = ()


def total(job: JobView, *counts: str) -> int:
    """Fields of the groups' summaries, added up."""
    return sum(getattr(summary, count) for summary in job.groups.values() for count in counts)


def waits(job: JobView) -> Sequence[Wait]:
    return job.evaluation.waits if job.evaluation else ()


def takes_dispatches(job: JobView) -> bool:
    return job.parameterized is not None and not job.dispatched


def is_parent(job: JobView) -> bool:
    return job.periodic is not None or takes_dispatches(job)


def awaited(job: JobView) -> list[AwaitingJob]:
    """What its `after` still holds it for."""
    return [wait for wait in waits(job) if isinstance(wait, AwaitingJob) and wait.job.id in job.after]


def is_being_planned(job: JobView) -> bool:
    return job.evaluation is not None and job.evaluation.status == "pending"


def is_planned(job: JobView) -> bool:
    """The scheduler has done what it can for now, and nothing under way is about to give it more to do."""
    under_way = (AwaitingExit, Preempting, AwaitingJob)
    return not is_being_planned(job) and not any(isinstance(wait, under_way) for wait in waits(job))


def overtaken(job: JobView, version: int | None) -> Verdict | None:
    if job.stopped:
        return Verdict(FAILED, f'Job "{job.key}" was stopped meanwhile.')
    if version is not None and job.version != version:
        return Verdict(
            FAILED, f'Version {version} of job "{job.key}" was superseded by version {job.version}.'
        )
    return None


def no_room(job: JobView) -> Verdict | None:
    reasons = [str(wait) for wait in waits(job) if isinstance(wait, NoRoom | Sparing)]
    if not (reasons and is_planned(job)):
        return None
    headline = f'Job "{job.key}" does not fit. What is missing will start by itself when room appears.'
    return Verdict(NO_ROOM, headline, reasons)


def hopeless(job: JobView) -> Verdict | None:
    """It is held for a job that needs somebody's help."""
    reasons = [str(wait) for wait in awaited(job) if wait.why]
    headline = f'Job "{job.key}" is held by its after. It will start by itself once that is met.'
    return Verdict(NO_ROOM, headline, reasons) if reasons else None


def ready_to_launch(job: JobView) -> Verdict | None:
    """For a periodic or parameterized job."""
    if is_being_planned(job):
        return None
    coming = next((wait for wait in waits(job) if isinstance(wait, NextLaunch)), None)
    if takes_dispatches(job):
        news = "takes dispatches; `roust job dispatch` runs it"
    elif awaited(job):
        news = "is periodic, and launches nothing until its after is met"
    else:
        news = f"is periodic: {coming or 'it has no launch to come'}"
    return Verdict(0, f'Job "{job.key}" {news}.', list(map(str, awaited(job))))


def placed(job: JobView) -> Verdict | None:
    return Verdict(0, f'Job "{job.key}" is placed.') if is_planned(job) else None


def healthy(job: JobView) -> Verdict | None:
    """A system job's nodes may keep an older version, so the scheduler is the judge of it."""
    is_short = any(group.healthy < group.desired for group in job.groups.values())
    if not is_planned(job) or (not job.stable if job.per_node else is_short):
        return None
    allocs = counted(total(job, "healthy"), "alloc")
    return Verdict(0, f'Job "{job.key}" is healthy: {allocs} on version {job.version}.')


def failing(job: JobView, allocs: Sequence[Alloc]) -> Verdict | None:
    """An older version's failure counts only if the new version does not cure it."""
    delays = {wait.group: wait for wait in waits(job) if isinstance(wait, RescheduleDelay)}
    failed = [
        alloc
        for alloc in allocs
        if alloc.failing
        and (alloc.version == job.version or alloc.given_up_because or alloc.group_key in delays)
    ]
    if not (failed and total(job, "failed", "unhealthy") and is_planned(job)):
        return None
    headline = f'Job "{job.key}" is not healthy: {counted(len(failed), "alloc")} failed.'
    return Verdict(FAILED, headline, [*_causes(failed), *map(str, delays.values())], failed)


def finished(job: JobView, allocs: Sequence[Alloc]) -> Verdict:
    """For a dead batch job. Only the last alloc of each slot counts."""
    last = [alloc for alloc in allocs if not (alloc.next or alloc.dismissed)]
    failed = sorted((a for a in last if not a.progress.succeeded), key=lambda a: (a.group, a.index, a.node))
    if not failed:
        return Verdict(0, f'Job "{job.key}" has finished: {counted(len(last), "alloc")} succeeded.')
    codes = (task.exit_code for a in failed for task in a.progress.tasks.values() if task.ending == "failed")
    headline = f'Job "{job.key}" has finished: {len(failed)} of {counted(len(last), "alloc")} failed.'
    return Verdict(next(filter(None, codes), FAILED), headline, list(_causes(failed)), failed)


def stopped(job: JobView) -> Verdict | None:
    if not job.stopped:
        return Verdict(FAILED, f'Job "{job.key}" was run again meanwhile.')
    if job.status != "dead":
        return None
    unfinished = job.children.pending + job.children.running if job.children else 0
    left = (
        f"That leaves {counted(unfinished, 'job')} that it launched to finish; `roust job status` lists them."
    )
    return Verdict(0, f'Job "{job.key}" is stopped.', [left] if unfinished else [])


def _causes(failed: Sequence[Alloc]) -> Iterator[str]:
    for alloc in failed[:_EXPLAINED]:
        given_up = f"; {alloc.given_up_because}" if alloc.given_up_because else ""
        state = "not healthy within its healthy_deadline" if alloc.live else alloc.status
        yield f"{alloc.name} {alloc.id[:8]} on {alloc.node}: {state}{given_up}"
        for name, task in alloc.progress.tasks.items():
            if task.ending != "failed" and not alloc.live:
                continue
            events = [event for event in task.events if event.type in _TELLING_EVENTS]
            yield from (f'  task "{name}": {event.type}: {event.message}' for event in events[-2:])
    if len(failed) > _EXPLAINED:
        yield f"... and {len(failed) - _EXPLAINED} more"
