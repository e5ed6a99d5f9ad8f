"""Launching the children of a periodic job. A launch and the note that it was made are one decision."""

from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.job import PERIODIC_CHILD, Job, JobKey, Periodic
from roust_protocol.model.records import Evaluation, JobHead, JobVersion
from roust_protocol.model.schedules import next_launch
from roust_protocol.reasons import Launched, Reason
from roust_protocol.timings import DAY
from roust_protocol.waits import AwaitingJob, NextLaunch
from roust_server.events import Moment
from roust_server.scheduler.plan import Plan
from roust_server.state.job_state import JobState
from roust_server.state.state import State

MAX_UNFINISHED_LAUNCHES = 1000

Birth = tuple[JobHead, JobVersion, Evaluation]


def launch_what_is_due(plan: Plan, head: JobHead, moment: Moment) -> tuple[JobHead, Birth | tuple[()]]:
    """However many launches were missed, there is one, and it is named after the first of them."""
    state, spec, now = plan.state, plan.spec, plan.now
    assert spec.periodic
    through = head.launched_through
    if through is None or through > now + DAY:  # a time far ahead came from a wrong clock
        through = now
    elif head.launched_in != state.cluster.incarnation:  # a lost history may have launched what seems owed
        through = max(through, now)
    birth: Birth | tuple[()] = ()
    running = live_run(state, spec) or _first_of_too_many(state, spec.key)
    if (due := next_launch(spec.periodic, through)) is not None and due <= now:
        through, child = now, launched_at(spec, due)
        if not (running or child.key in state.jobs):
            birth = birth_of(plan.job, child, Launched(due), next(plan.ids), moment)
            running = child.id if spec.periodic.prohibit_overlap else None
    _wait_for_next(plan, spec.periodic, through, running)
    return replace(head, launched_through=through, launched_in=state.cluster.incarnation), birth


def launched_at(parent: Job, at: float) -> Job:
    return replace(
        parent, id=f"{parent.id}{PERIODIC_CHILD}{int(at)}", name="", parent=parent.id, periodic=None
    )


def birth_of(
    parent: JobState, child: Job, trigger: Reason, evaluation_id: str, moment: Moment, actor: str = ""
) -> Birth:
    version = JobVersion(
        child, 0, moment.now, actor or parent.current.submitted_by, created_index=moment.index
    )
    evaluation = replace(Evaluation.of(version, evaluation_id, trigger, moment.now), asked_by=actor)
    return JobHead(child.key, 0), version, evaluation


def live_run(state: State, parent: Job) -> str | None:
    """The id of a child that has yet to end, if the parent's next must not overlap it."""
    if not (parent.periodic and parent.periodic.prohibit_overlap):
        return None
    return min(_live_runs(state, parent.key), default=None)


def _live_runs(state: State, parent: JobKey) -> Iterator[str]:
    relations = state.relations
    yield from (state.allocs[alloc].job.id for alloc in relations.stragglers(parent))
    for child_id in (*relations.children(parent, "pending"), *relations.children(parent, "running")):
        child = state.jobs[JobKey(parent.namespace, child_id)]
        if not child.head.held or any(alloc.live for alloc in child.allocs.values()):
            yield child_id


def _first_of_too_many(state: State, parent: JobKey) -> str | None:
    """Children that never end, as for lack of room, would otherwise pile up for ever."""
    if state.relations.unfinished(parent) < MAX_UNFINISHED_LAUNCHES:
        return None
    return min(_live_runs(state, parent), default=None)


def _wait_for_next(plan: Plan, periodic: Periodic, through: float, running: str | None) -> None:
    if (coming := next_launch(periodic, through)) is None:
        return
    plan.wait(NextLaunch(coming), coming)
    if running:
        run = JobKey(plan.spec.namespace, running)
        plan.wait(AwaitingJob(run, "end, and skipping launches until then"))
