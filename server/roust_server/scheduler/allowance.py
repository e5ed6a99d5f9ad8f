"""How many of a service's allocs another job may evict."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from roust_protocol.model.job import MAX_COUNT, Group, GroupKey, Job
from roust_protocol.model.records import Alloc
from roust_protocol.shortfalls import NoRoom
from roust_server.state.group_state import STAYING, Standing
from roust_server.state.job_state import JobState
from roust_server.state.state import State


def most_unavailable(job: Job, group: Group) -> int:
    """The group's allowance. A group that states its own availability would have that read here."""
    return max(job.update_of(group).max_parallel, job.migrate_of(group).max_parallel)


class Allowance(NamedTuple):
    """What is left of it. An alloc that has yet to prove its health excuses its like, but no healthy one."""

    healthy: int
    unproven: int

    @classmethod
    def of(cls, state: State, key: GroupKey) -> "Allowance":
        job = state.jobs.get(key.job)
        group = job.spec.group(key.name) if job else None
        if job is None or group is None or job.head.stopped or job.spec.type != "service":
            return UNLIMITED
        allocs = job.group(key.name)
        unavailable = group.count - _homeless(job, group) - allocs.count(Standing.AVAILABLE)
        left = most_unavailable(job.spec, group) - unavailable
        return cls(left, left + allocs.count(Standing.UNPROVEN))

    def admits(self, alloc: Alloc) -> bool:
        return not alloc.serving or (self.healthy if alloc.progress.healthy else self.unproven) > 0

    def after(self, alloc: Alloc) -> "Allowance":
        return Allowance(self.healthy - alloc.available, self.unproven - alloc.serving)


UNLIMITED = Allowance(2 * MAX_COUNT, 2 * MAX_COUNT)


def _homeless(job: JobState, group: Group) -> int:
    """Slots with no room do not count as unavailable, or the first victim would shield the rest for ever."""
    waits = job.open_evaluation.waits if job.open_evaluation else ()
    missing = sum(
        wait.missing
        for wait in waits
        if isinstance(wait, NoRoom) and wait.group.name == group.name and not wait.for_update
    )
    return missing and max(
        0, min(missing, group.count - job.group(group.name).count(*STAYING, Standing.LEAVING))
    )


def is_ailing(state: State, key: GroupKey) -> bool:
    """Some of its allocs are known to be unhealthy or have failed, so waiting for it may be in vain."""
    allocs = state.jobs[key.job].group(key.name)
    return bool(allocs.ailing or allocs.count(Standing.ENDED, Standing.GIVEN_UP))


def is_stuck(state: State, key: GroupKey) -> bool:
    """Allocs that will not be rescheduled use up its whole allowance, so waiting for it is in vain."""
    job = state.jobs[key.job]
    group = job.spec.group(key.name)
    return bool(group and job.group(key.name).count(Standing.GIVEN_UP) >= most_unavailable(job.spec, group))


class Allowances:
    """What each group has left, after the evictions of one look."""

    def __init__(self, at_first: Callable[[GroupKey], Allowance]) -> None:
        self._at_first = at_first
        self._left: dict[GroupKey, Allowance] = {}

    @classmethod
    def of(cls, state: State) -> "Allowances":
        return cls(partial(Allowance.of, state))

    @classmethod
    def unlimited(cls) -> "Allowances":
        return cls(lambda _: UNLIMITED)

    def trial(self) -> "Allowances":
        """What is taken from it is not taken from these."""
        return Allowances(self._left_to)

    def admits(self, alloc: Alloc) -> bool:
        return self._left_to(alloc.group_key).admits(alloc)

    def take(self, alloc: Alloc) -> bool:
        """Counts the alloc as evicted, if it may be."""
        if is_admitted := self.admits(alloc):
            self._left[alloc.group_key] = self._left[alloc.group_key].after(alloc)
        return is_admitted

    def beyond(self, allocs: Iterable[Alloc]) -> list[Alloc]:
        """Those that could not go, if all were to."""
        return list(filterfalse(self.trial().take, allocs))

    def _left_to(self, key: GroupKey) -> Allowance:
        if (left := self._left.get(key)) is None:
            left = self._left[key] = self._at_first(key)
        return left
