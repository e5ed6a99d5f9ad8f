"""Planning a job: it is submitted to a forecast, and the outcome is told as far as the asker may know it."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from itertools import islice

from msgspec.structs import replace

from roust_protocol.commands import RunJob
from roust_protocol.job_diff import diff_jobs
from roust_protocol.job_plan import MAX_MOVES, GroupPlan, JobPlan, Move
from roust_protocol.model.job import JobKey
from roust_protocol.model.members import Token
from roust_protocol.model.receipts import Outcome
from roust_protocol.reasons import Rechecked, counted
from roust_protocol.waits import AwaitingJob, Hidden, NoRoom, Wait
from roust_server.events import Commanded, EvaluationDue
from roust_server.forecast.moves import move_of
from roust_server.forecast.play import Forecast
from roust_server.state.job_state import JobState

_NO_REQUEST = ""  # no client can use this id, so no receipt stands in the way
_MOVES_PER_WORK = 5


def plan_job(
    forecast: Forecast, run: RunJob, asker: Token, warnings: tuple[str, ...]
) -> Generator[int, None, JobPlan]:
    """Yields its work, as `Forecast.settle` does. Raises what the submission would be refused with."""
    key, stored = run.job.key, forecast.state.jobs.get(run.job.key)
    old, check_index = (stored.spec, stored.check_index) if stored else (None, 0)
    outcome = _submit(forecast, Commanded(asker.name, _NO_REQUEST, run, asker.id, warnings=warnings))
    spec = forecast.state.jobs[key].spec
    look = EvaluationDue(key, Rechecked(), forecast.slice_size)
    if outcome.unchanged:  # nothing has woken it, but it may be partway through an update
        forecast.happen(look)
    yield from forecast.settle()

    awaited: list[Wait] = [w for w in _waits(forecast.state.jobs[key]) if isinstance(w, AwaitingJob)]
    if awaited:
        forecast.assume([replace(forecast.state.jobs[key].head, awaited=())])
        forecast.happen(look)
        yield from forecast.settle()

    tally = _Tally(key, asker)
    yield from tally.take(forecast)
    job, may_read = forecast.state.jobs[key], old is None or _may_read(asker, key)
    return JobPlan(
        job=key,
        check_index=check_index,
        version=job.head.version,
        diff=diff_jobs(old, spec) if may_read else None,
        groups=tally.groups(job),
        moves=sorted(tally.moves, key=_slot) if may_read else [],
        preempted=tally.preempted,
        preemptions=sorted(tally.preemptions, key=_slot),
        waits=[wait if _may_see(asker, key, wait) else Hidden() for wait in (*awaited, *_waits(job))],
        warnings=outcome.warnings,
        caveats=list(_caveats(forecast, tally, may_read)),
    )


class _Tally:
    def __init__(self, key: JobKey, asker: Token) -> None:
        self.moves: list[Move] = []
        self.preemptions: list[Move] = []
        self.preempted = self.hidden = 0
        self._key, self._asker = key, asker
        self._counts = defaultdict[str, Counter[str]](Counter)  # by group and action

    def take(self, forecast: Forecast) -> Iterator[int]:
        changed = iter(forecast.before)
        while batch := list(islice(changed, forecast.slice_size)):
            for alloc_id in batch:
                if move := move_of(forecast, alloc_id):
                    self._add(move)
            yield len(batch) // _MOVES_PER_WORK

    def groups(self, job: JobState) -> dict[str, GroupPlan]:
        plans = {}
        for name in dict.fromkeys([*(group.name for group in job.spec.groups), *self._counts]):
            counts = self._counts[name]
            moved = counts["place"] + counts["update"] + counts["replace"]
            lacking = sum(w.missing for w in _waits(job) if isinstance(w, NoRoom) and w.group.name == name)
            plans[name] = GroupPlan(
                **counts, keep=sum(job.group(name).copies.values()) - moved, no_room=lacking
            )
        return plans

    def _add(self, move: Move) -> None:
        """Other jobs may use room that this one frees, which is their own affair."""
        if move.group.job == self._key:
            if move.action == "preempt":  # by a job that was waiting for the chance
                move = replace(move, action="replace" if move.to else "stop")
            self._counts[move.group.name][move.action] += 1
            _list(self.moves, move)
        elif move.action == "preempt":
            self.preempted += 1
            if _may_read(self._asker, move.group.job):
                _list(self.preemptions, move)
            else:
                self.hidden += 1


def _list(moves: list[Move], move: Move) -> None:
    if len(moves) < MAX_MOVES:
        moves.append(move)


def _caveats(forecast: Forecast, tally: _Tally, may_read: bool) -> Iterator[str]:
    if forecast.cut_short:
        yield "the plan was cut short before the job had settled, so more would happen than it shows"
    elif forecast.hurried:
        yield "after many steps the plan moved the remaining allocs at once, so other nodes may be chosen"
    if not may_read:
        yield "the token lacks read-job, so the plan has no diff and lists none of the job's allocs"
    if tally.hidden:
        yield f"it would preempt {counted(tally.hidden, 'alloc')} of jobs that the token may not read"


def _submit(forecast: Forecast, submission: Commanded) -> Outcome:
    forecast.happen(submission)
    receipt = forecast.state.receipts[submission.actor, submission.request]
    if receipt.failure:
        raise receipt.failure.error()
    return receipt.result


def _waits(job: JobState) -> tuple[Wait, ...]:
    return job.open_evaluation.waits if job.open_evaluation else ()


def _may_read(asker: Token, job: JobKey) -> bool:
    return asker.rights.allow("read-job", job.namespace)


def _may_see(asker: Token, planned: JobKey, wait: Wait) -> bool:
    job: JobKey = getattr(getattr(wait, "group", wait), "job", planned)
    return job == planned or _may_read(asker, job)


def _slot(move: Move) -> tuple[object, ...]:
    return move.group, move.index
