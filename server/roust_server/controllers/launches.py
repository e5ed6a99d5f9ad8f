"""The commands that make a child of a periodic or parameterized job."""

import re
from itertools import count

from msgspec.structs import replace

from roust_protocol.commands import DispatchJob, ForceLaunch
from roust_protocol.errors import Refused, did_you_mean, quoted
from roust_protocol.model.job import DISPATCHED_CHILD, MAX_PAYLOAD_BYTES, Job, JobKey, Parameterized
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.references import verbatim
from roust_protocol.model.validation import check_job
from roust_protocol.reasons import Dispatched, Reason, Requested, some_of
from roust_server.controllers.jobs import check_not_held, outcome_of
from roust_server.events import Moment
from roust_server.scheduler.periodic import birth_of, launched_at, live_run
from roust_server.state.changes import Change
from roust_server.state.job_state import JobState
from roust_server.state.lookup import find_job
from roust_server.state.state import State

MAX_UNFINISHED_CHILDREN = 100_000

_ID_PREFIX = re.compile(r"[\w.:@+=-]{0,64}", re.ASCII)

_Done = tuple[list[Change], Outcome]


def dispatch(state: State, command: DispatchJob, actor: str, moment: Moment) -> _Done:
    parent = find_job(state, command.job)
    spec = parent.spec
    if spec.dispatched or not spec.parameterized:
        cure = "dispatch its parent" if spec.dispatched else "give it a parameterized block"
        raise Refused(f'job "{spec.key}" is not a parameterized job; {cure}')
    if earlier := state.relations.child_with_token(spec.key, command.idempotency_token):
        child = state.jobs[JobKey(spec.namespace, earlier)]
        return [], replace(outcome_of(child.current, ""), unchanged=True)
    _check_launches(state, parent)
    _check_payload(spec.parameterized, command)
    _check_meta(spec.parameterized, command)
    if not _ID_PREFIX.fullmatch(command.id_prefix):
        cure = "use up to 64 letters, digits and . : @ + = _ -"
        raise Refused(f"{quoted(command.id_prefix)} cannot be part of a job's id; {cure}")
    ids = moment.ids()
    stem = f"{spec.id}{DISPATCHED_CHILD}{command.id_prefix}{'-' * bool(command.id_prefix)}{int(moment.now)}"
    names = (f"{stem}-{random_id[:8]}" for random_id in ids)
    born = replace(
        spec,
        id=next(name for name in names if JobKey(spec.namespace, name) not in state.jobs),
        name="",
        priority=command.priority or spec.priority,
        meta=spec.meta | {key: verbatim(value) for key, value in command.meta.items()},
        parent=spec.id,
        dispatched=True,
        payload=command.payload,
        idempotency_token=command.idempotency_token,
    )
    check_job(born)
    return _create(parent, born, Dispatched(actor), next(ids), actor, moment)


def force(state: State, command: ForceLaunch, actor: str, moment: Moment) -> _Done:
    """It leaves the schedule as it is, and overrides prohibit_overlap."""
    parent = find_job(state, command.job)
    spec = parent.spec
    if not spec.periodic:
        raise Refused(f'job "{spec.key}" is a non-periodic job; give it a periodic block')
    if spec.takes_dispatches:
        raise Refused(f'job "{spec.key}" is parameterized; dispatch it, and force the job that this makes')
    if not spec.periodic.enabled:
        raise Refused(f'job "{spec.key}" has its launches disabled; set enabled = true in its periodic block')
    _check_launches(state, parent)
    # A later second may be that of a launch to come.
    candidates = (launched_at(spec, second) for second in count(int(moment.now), -1))
    child = next(child for child in candidates if child.key not in state.jobs)
    changes, outcome = _create(parent, child, Requested("launch", actor), next(moment.ids()), actor, moment)
    if running := live_run(state, spec):
        outcome = replace(outcome, warnings=(f'it overlaps "{running}", which has yet to end',))
    return changes, outcome


def _create(
    parent: JobState, child: Job, why: Reason, evaluation_id: str, actor: str, moment: Moment
) -> _Done:
    """The child waits for whatever its parent is still waiting for."""
    head, version, evaluation = birth_of(parent, child, why, evaluation_id, moment, actor)
    head = replace(head, awaited=parent.head.awaited)
    return [head, version, evaluation], outcome_of(version, evaluation.id)


def _check_launches(state: State, parent: JobState) -> None:
    key = parent.head.key
    check_not_held(parent)
    if parent.head.stopped:
        raise Refused(f'job "{key}" is stopped; run it again first')
    if state.relations.unfinished(key) >= MAX_UNFINISHED_CHILDREN:
        limit = f"{MAX_UNFINISHED_CHILDREN:,} unfinished children"
        raise Refused(f'job "{key}" has its limit of {limit}; wait for some to end, or stop them')


def _check_payload(rules: Parameterized, command: DispatchJob) -> None:
    size = len(command.payload)
    if rules.payload == "required" and not size:
        raise Refused(f'job "{command.job}" requires a payload; give it one that is not empty')
    if rules.payload == "forbidden" and size:
        raise Refused(f'job "{command.job}" forbids a payload; leave it out')
    if size > MAX_PAYLOAD_BYTES:
        raise Refused(
            f"the payload exceeds maximum size: it has {size} bytes, and the limit is {MAX_PAYLOAD_BYTES};"
            " store it elsewhere, and pass its address"
        )


def _check_meta(rules: Parameterized, command: DispatchJob) -> None:
    permitted = dict.fromkeys(rules.meta_required + rules.meta_optional)
    if unknown := [key for key in command.meta if key not in permitted]:
        known = list(permitted)
        cure = did_you_mean(unknown[0], known[:200]) or f"it takes {some_of(known) or 'none'}"
        keys = some_of(list(map(quoted, unknown)))
        raise Refused(f'job "{command.job}" got unpermitted metadata keys: {keys}; {cure}')
    if missing := [key for key in rules.meta_required if key not in command.meta]:
        raise Refused(f'job "{command.job}" lacks required meta keys: {some_of(missing)}; give each a value')
