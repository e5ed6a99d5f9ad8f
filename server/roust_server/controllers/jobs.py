"""Running, scaling, stopping and purging jobs. The scheduler does the rest."""

from msgspec.structs import replace

from roust_protocol.errors import Refused
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Evaluation, JobHead, JobVersion, Outcome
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
    if job.head.stopped:
        raise Refused(f'job "{command.job}" is stopped; run it again before scaling it')
    target = find_group(job.spec, command.group)
    groups = tuple(replace(g, count=command.count) if g is target else g for g in job.spec.groups)
    return _submit(state, replace(job.spec, groups=groups), Scaled(target.name, command.count), actor, moment)


def stop(state: State, command: StopJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    job = find_job(state, command.job)
    if command.purge:
        return _purge(job), Outcome(command.job.id)
    changes, evaluation = open_evaluation(state, command.job, JobStopped(), actor, moment)
    return [replace(job.head, stopped=True), *changes], Outcome(command.job.id, evaluation)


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
    job = state.jobs.get(spec.key)
    if job is None:
        head = JobHead(spec.key, version=0)
    elif job.head.stopped:
        head = JobHead(spec.key, job.head.version + 1, fresh_from=job.head.version + 1)
    elif spec == job.spec:
        unfinished = job.open_evaluation.id if job.open_evaluation else ""
        return [], Outcome(spec.id, unfinished, job.head.version, warnings, unchanged=True)
    elif spec.type != job.spec.type:
        raise Refused(f'job "{spec.id}" is a {job.spec.type} job; stop it before making it {spec.type}')
    else:
        head = JobHead(spec.key, job.head.version + 1, job.head.fresh_from)
    changes, evaluation = open_evaluation(state, spec.key, trigger or Submitted(head.version), actor, moment)
    version = JobVersion(spec, head.version, moment.now, actor)
    return [head, version, *changes], Outcome(spec.id, evaluation, head.version, warnings)


def _purge(job: JobState) -> list[Change]:
    """The job goes at once. Allocs that have yet to exit stay behind, unseen, to hold their claims."""
    lingering = [
        replace(alloc, purged=True, stopped_because=alloc.stopped_because or JobStopped())
        for alloc in job.allocs.values()
        if alloc.exited_at is None
    ]
    return [*lingering, RemoveJob(job.head.key)]
