"""Stopping, purging and evaluating jobs, and what every command on a job shares."""

from typing import Literal

from msgspec.structs import replace

from roust_protocol.commands import EvaluateJob, StopJob
from roust_protocol.errors import Refused
from roust_protocol.model.job import JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Evaluation, JobVersion, Ruling
from roust_protocol.reasons import EvaluationAsked, JobStopped, Reason
from roust_server.events import Moment
from roust_server.state.changes import Change, RemoveJob
from roust_server.state.job_state import JobState
from roust_server.state.lookup import find_job
from roust_server.state.rollouts import ended, running_rollout
from roust_server.state.state import State


def stop(state: State, command: StopJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    key, job, now = command.job, find_job(state, command.job), moment.now
    if command.purge:
        return purge(state, job, now), Outcome(key.id, job_index=moment.index)
    opening, evaluation = open_evaluation(state, job.current, JobStopped(), actor, moment)
    head = replace(job.head, stopped=True, held=None, stopped_index=moment.index)
    changes = [head, *cancel_rollouts(job, "stopped", now), *opening, *ruling(state, key, now)]
    return changes, replace(outcome_of(job.current, evaluation), version=None, job_index=moment.index)


def purge(state: State, job: JobState, now: float) -> list[Change]:
    """The job goes at once. Allocs that have yet to exit stay behind, unseen, to hold their claims."""
    lingering = [
        replace(alloc, purged=True, stopped_because=alloc.stopped_because or JobStopped())
        for alloc in job.allocs.values()
        if alloc.exited_at is None
    ]
    return [*lingering, RemoveJob(job.head.key), *ruling(state, job.head.key, now)]


def evaluate(state: State, command: EvaluateJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    job = find_job(state, command.job)
    trigger, rollout = EvaluationAsked(actor), running_rollout(job.current)
    changes, evaluation = open_evaluation(state, job.current, trigger, actor, moment, rollout)
    return changes, replace(outcome_of(job.current, evaluation), job_index=job.check_index)


def check_not_held(job: JobState) -> None:
    if job.head.held:
        raise Refused(str(job.head.held))


def open_evaluation(
    state: State, version: JobVersion, trigger: Reason, actor: str, moment: Moment, rollout: str = ""
) -> tuple[list[Change], str]:
    """A job has one open evaluation, the newest."""
    opened = Evaluation.of(version, next(moment.ids()), trigger, moment.now)
    opened = replace(opened, asked_by=actor, rollout=rollout)
    if (job := state.jobs.get(opened.job)) and (older := job.open_evaluation):
        closed = replace(older, status="superseded", waits=(), wake_at=None, closed_at=moment.now)
        return [closed, opened], opened.id
    return [opened], opened.id


def cancel_rollouts(job: JobState, how: Literal["superseded", "stopped"], now: float) -> list[Change]:
    """A recovery may have left one running behind the current version."""
    return [ended(job, version, how, now) for version in job.versions.values() if running_rollout(version)]


def ruling(state: State, key: JobKey, now: float) -> list[Change]:
    return [Ruling(key, now)] if state.cluster.incarnation else []


def outcome_of(version: JobVersion, evaluation: str) -> Outcome:
    """A parent's evaluation places nothing, so there is none to follow."""
    followed = "" if version.spec.is_parent else evaluation
    return Outcome(version.spec.id, followed, version.version, job_index=version.created_index)
