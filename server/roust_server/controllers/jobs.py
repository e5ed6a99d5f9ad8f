"""Running, scaling, stopping and purging jobs. The scheduler does the rest."""

from msgspec.structs import replace

from roust_protocol.errors import Refused
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Evaluation, JobHead, JobVersion, Outcome, Ruling
from roust_protocol.model.validation import check_job
from roust_protocol.reasons import JobStopped, Reason, Scaled, Submitted
from roust_protocol.requests import RunJob, ScaleJob, StopJob
from roust_server.events import Moment
from roust_server.state.changes import Change, RemoveJob
from roust_server.state.job_state import JobState
from roust_server.state.lookup import find_group, find_job
from roust_server.state.state import State


def run(state: State, command: RunJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    return _submit(state, command.job, None, actor, moment)


def scale(state: State, command: ScaleJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    job = find_job(state, command.job)
    check_not_held(job)
    if job.head.stopped:
        raise Refused(f'job "{command.job}" is stopped; run it again before scaling it')
    target = find_group(job.spec, command.group)
    groups = tuple(replace(g, count=command.count) if g is target else g for g in job.spec.groups)
    return _submit(state, replace(job.spec, groups=groups), Scaled(target.name, command.count), actor, moment)


def stop(state: State, command: StopJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    job = find_job(state, command.job)
    ruling = _ruling(state, command.job, moment)
    if command.purge:
        return [*_purge(job), *ruling], Outcome(command.job.id)
    changes, evaluation = open_evaluation(state, command.job, JobStopped(), actor, moment)
    return [replace(job.head, stopped=True, held=None), *changes, *ruling], Outcome(
        command.job.id, evaluation
    )


def check_not_held(job: JobState) -> None:
    if job.head.held:
        raise Refused(str(job.head.held))


def open_evaluation(
    state: State, key: JobKey, trigger: Reason, actor: str, moment: Moment
) -> tuple[list[Change], str]:
    """A job has one open evaluation, the newest."""
    opened = Evaluation(next(moment.ids()), key, trigger, moment.now, asked_by=actor)
    if (job := state.jobs.get(key)) and (older := job.open_evaluation):
        closed = replace(older, status="superseded", waits=(), wake_at=None, closed_at=moment.now)
        return [closed, opened], opened.id
    return [opened], opened.id


def _submit(
    state: State, spec: Job, trigger: Reason | None, actor: str, moment: Moment
) -> tuple[list[Change], Outcome]:
    warnings = tuple(map(str, check_job(spec)))
    job, ruling = state.jobs.get(spec.key), _ruling(state, spec.key, moment)
    if job is None:
        head = JobHead(spec.key, version=0)
    elif job.head.stopped:
        head = JobHead(spec.key, job.next_version, fresh_from=job.next_version)
    elif spec == job.spec and not job.head.held:
        unfinished = job.open_evaluation.id if job.open_evaluation else ""
        return ruling, Outcome(spec.id, unfinished, job.head.version, warnings, unchanged=True)
    elif spec.type != job.spec.type and not job.head.held:
        raise Refused(f'job "{spec.id}" is a {job.spec.type} job; stop it before making it {spec.type}')
    else:
        head = JobHead(spec.key, job.next_version, job.head.fresh_from)
    changes, evaluation = open_evaluation(state, spec.key, trigger or Submitted(head.version), actor, moment)
    version = JobVersion(spec, head.version, moment.now, actor)
    return [head, version, *changes, *ruling], Outcome(spec.id, evaluation, head.version, warnings)


def _ruling(state: State, key: JobKey, moment: Moment) -> list[Change]:
    return [Ruling(key, moment.now)] if state.cluster.incarnation else []


def _purge(job: JobState) -> list[Change]:
    """The job goes at once. Allocs that have yet to exit stay behind, unseen, to hold their claims."""
    lingering = [
        replace(alloc, purged=True, stopped_because=alloc.stopped_because or JobStopped())
        for alloc in job.allocs.values()
        if alloc.exited_at is None
    ]
    return [*lingering, RemoveJob(job.head.key)]
