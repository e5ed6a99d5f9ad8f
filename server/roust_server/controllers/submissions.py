"""The commands that give a job a new version: running, scaling and reverting it."""

from typing import Any

from msgspec.structs import replace

from roust_protocol.commands import RevertJob, RunJob, ScaleJob
from roust_protocol.errors import Conflict, Refused, quoted
from roust_protocol.model.job import Job
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import JobHead, JobSource, JobVersion, Submission
from roust_protocol.model.validation import check_job
from roust_protocol.nomad_json import same_job
from roust_protocol.reasons import Reason, Scaled, Submitted
from roust_server.controllers.admission import check_admissible, check_has_a_place
from roust_server.controllers.jobs import cancel_rollouts, check_not_held, open_evaluation, outcome_of, ruling
from roust_server.events import Moment
from roust_server.state.changes import Change
from roust_server.state.job_state import JobState
from roust_server.state.lookup import find_group, find_job, find_version
from roust_server.state.rollouts import running_rollout
from roust_server.state.state import State

_Done = tuple[list[Change], Outcome]


def run(state: State, command: RunJob, actor: str, moment: Moment) -> _Done:
    """The job has passed `check_job`."""
    spec, job = command.job, state.jobs.get(command.job.key)
    _check_index(job, command.check_index)
    spec = _with_origin(spec, job)
    if job and command.preserve_counts:
        spec = _with_counts(spec, {group.name: group.count for group in job.spec.groups})
        check_job(spec)
    if job and _is_unchanged(job, spec):
        changes, outcome = _leave(state, job, command.always_evaluate, actor, moment)
    else:
        check_admissible(state, spec, moment.now)
        changes, outcome = _submit(state, JobVersion(spec, 0, moment.now, actor), None, moment)
    return [*changes, *_kept(state, spec, outcome, command.source)], outcome


def scale(state: State, command: ScaleJob, actor: str, moment: Moment) -> _Done:
    job = find_job(state, command.job)
    check_not_held(job)
    _check_index(job, command.check_index)
    if job.head.stopped:
        raise Refused(f'job "{command.job}" is stopped; run it again before scaling it')
    group = find_group(job.spec, command.group).name
    spec = _with_counts(job.spec, {group: command.count})
    check_job(spec)
    if _is_unchanged(job, spec):
        return _leave(state, job, False, actor, moment)
    check_has_a_place(state, spec)
    version = JobVersion(spec, 0, moment.now, actor, message=command.message, scaled=group)
    return _derive(state, job.current, version, Scaled(group, command.count), moment)


def revert(state: State, command: RevertJob, actor: str, moment: Moment) -> _Done:
    job = find_job(state, command.job)
    head, target = job.head, find_version(job, command.version)
    if command.prior_version not in (None, head.version):
        raise Refused(
            f'job "{head.key}" is at version {head.version}, not {command.prior_version};'
            " `roust job history` shows what has changed"
        )
    if target.reported_by:
        raise Refused(
            f"version {target.version} was pieced together from what {target.reported_by} ran;"
            " run the job from its file instead"
        )
    if target.version == head.version and not (head.stopped or head.held):
        raise Refused(f'job "{head.key}" is at version {head.version} already; choose an earlier one')
    check_job(target.spec)
    check_admissible(state, target.spec, moment.now)
    return _derive(state, target, JobVersion(target.spec, 0, moment.now, actor), None, moment)


def _check_index(job: JobState | None, expected: int | None) -> None:
    actual = job.check_index if job else 0
    if expected is not None and expected != actual:
        raise Conflict(expected, actual)


def _with_origin(spec: Job, job: JobState | None) -> Job:
    """A child stays one in all its versions, and no other job becomes one."""
    blank = Job(id=spec.id)
    origin = _origin_of(job.spec if job else blank)
    if _origin_of(spec) not in (origin, _origin_of(blank)):
        raise Refused(
            f"job {quoted(spec.id)} names a parent or a payload, which only the servers give;"
            " `roust job dispatch` and `roust job periodic force` make children"
        )
    return replace(spec, **origin)


def _origin_of(spec: Job) -> dict[str, Any]:
    return {name: getattr(spec, name) for name in ("parent", "dispatched", "payload", "idempotency_token")}


def _with_counts(spec: Job, counts: dict[str, int]) -> Job:
    return replace(spec, groups=tuple(replace(g, count=counts.get(g.name, g.count)) for g in spec.groups))


def _is_unchanged(job: JobState, spec: Job) -> bool:
    return not (job.head.stopped or job.head.held) and same_job(spec, job.spec)


def _leave(state: State, job: JobState, evaluate: bool, actor: str, moment: Moment) -> _Done:
    changes = ruling(state, job.head.key, moment.now)
    evaluation = job.open_evaluation.id if job.open_evaluation else ""
    if evaluate and not evaluation:
        trigger, rollout = Submitted(job.head.version), running_rollout(job.current)
        opening, evaluation = open_evaluation(state, job.current, trigger, actor, moment, rollout)
        changes += opening
    return changes, replace(outcome_of(job.current, evaluation), unchanged=True)


def _derive(
    state: State, origin: JobVersion, draft: JobVersion, trigger: Reason | None, moment: Moment
) -> _Done:
    """Submits it with the source of the version that it was made from."""
    changes, outcome = _submit(state, draft, trigger, moment)
    written = state.jobs[origin.spec.key].sources.get(origin.version)
    return [*changes, *_kept(state, draft.spec, outcome, written.source if written else None)], outcome


def _next_head(job: JobState | None, draft: JobVersion) -> JobHead:
    spec, awaited = draft.spec, tuple(dict.fromkeys(draft.spec.after))
    if job is None:
        return JobHead(spec.key, version=0, awaited=awaited)
    old, head = job.spec, job.head
    if _role_of(spec) != _role_of(old) and old.parent:
        raise Refused(f'job "{spec.id}" is a child of "{old.parent}"; change its parent instead')
    if head.stopped:
        return JobHead(spec.key, job.next_version, fresh_from=job.next_version, awaited=awaited)
    for was, wanted in ((old.type, spec.type), (_role_of(old), _role_of(spec))):
        if was != wanted and not head.held:
            raise Refused(f'job "{spec.id}" is a {was} job; stop it before making it {wanted}')
    # Holding a job that is under way would leave its failed allocs unreplaced.
    waits_again = head.awaited or (job.is_over and not draft.scaled)
    return JobHead(
        spec.key,
        job.next_version,
        head.fresh_from,
        launched_through=head.launched_through if spec.periodic == old.periodic else None,
        launched_in=head.launched_in,
        awaited=awaited if waits_again else (),
    )


def _role_of(spec: Job) -> str:
    return "parameterized" if spec.takes_dispatches else "periodic" if spec.periodic else "plain"


def _submit(state: State, draft: JobVersion, trigger: Reason | None, moment: Moment) -> _Done:
    """The draft has yet to be given its number."""
    key = draft.spec.key
    job = state.jobs.get(key)
    head = _next_head(job, draft)
    version = replace(draft, version=head.version, created_index=moment.index)
    cancelled = cancel_rollouts(job, "superseded", moment.now) if job else []
    opening, evaluation = open_evaluation(
        state,
        version,
        trigger or Submitted(head.version),
        draft.submitted_by,
        moment,
        running_rollout(version),
    )
    changes = [*cancelled, head, version, *opening, *ruling(state, key, moment.now)]
    return changes, outcome_of(version, evaluation)


def _kept(state: State, spec: Job, outcome: Outcome, source: JobSource | None) -> list[Change]:
    """A version has the last source that it was submitted with, since a comment makes no new version."""
    assert outcome.version is not None
    if source is None:
        return []
    job, submission = state.jobs.get(spec.key), Submission(spec.key, outcome.version, source)
    return [] if job and job.sources.get(outcome.version) == submission else [submission]
