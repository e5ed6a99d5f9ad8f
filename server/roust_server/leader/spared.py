"""Jobs that could evict a group's allocs, and wait until the group can spare one."""

from operator import gt
from typing import NamedTuple

from sortedcontainers import SortedDict

from roust_protocol.model.job import GroupKey, JobKey
from roust_server.leader.offers import Lines, Offer
from roust_server.scheduler.allowance import Allowance, is_ailing, is_stuck
from roust_server.state.group_state import Standing
from roust_server.state.state import State


class _Slack(NamedTuple):
    """A rise in any of these may help a job that waits."""

    healthy: int = 0  # how many such allocs could go
    unproven: int = 0
    idle: int = 0
    is_ailing: bool = False  # so another node may be the better choice
    is_stuck: bool = False  # so its node is not worth keeping

    @classmethod
    def of(cls, state: State, key: GroupKey) -> "_Slack":
        if key.job not in state.jobs:
            return cls()
        allocs, (healthy, unproven) = state.jobs[key.job].group(key.name), Allowance.of(state, key)
        unproven, idle = min(unproven, allocs.count(Standing.UNPROVEN)), allocs.count(Standing.IDLE)
        return cls(max(0, healthy), max(0, unproven), idle, is_ailing(state, key), is_stuck(state, key))


class Spared:
    def __init__(self) -> None:
        self._lines = Lines[GroupKey]()
        self._seen: dict[JobKey, dict[GroupKey, _Slack]] = {}  # the groups that have a line
        self._relieved: dict[GroupKey, None] = {}  # those of them whose slack has risen
        self._owed: SortedDict[Offer, set[GroupKey]] = SortedDict()  # a look, for the sake of these

    def join(self, state: State, offer: Offer, groups: list[GroupKey]) -> None:
        self._lines.join(offer, groups)
        for key in groups:
            self._seen.setdefault(key.job, {})[key] = _Slack.of(state, key)

    def leave(self, job: JobKey) -> None:
        for key in self._lines.leave(job):
            del self._seen[key.job][key]
            if not self._seen[key.job]:
                del self._seen[key.job]

    def notice(self, state: State, job: JobKey) -> None:
        """Whenever the job or one of its allocs has changed."""
        for key, old in (seen := self._seen.get(job, {})).items():
            seen[key] = _Slack.of(state, key)
            if any(map(gt, seen[key], old)):
                self._relieved[key] = None

    @property
    def has_news(self) -> bool:
        return bool(self._relieved or self._owed)

    def announce(self) -> None:
        """Each job in the lines of the relieved groups is owed one look, however many those are."""
        while self._relieved:
            key, _ = self._relieved.popitem()
            for offer in self._lines.by_cause.get(key, {}).values():
                self._owed.setdefault(offer, set()).add(key)

    def peek(self, state: State) -> Offer | None:
        """A job is passed over once those ahead of it have used up the slack."""
        while self._owed:
            offer, groups = self._owed.peekitem(0)
            if any(any(_Slack.of(state, key)) for key in groups):
                return offer
            del self._owed[offer]
        return None

    def pop(self, offer: Offer) -> None:
        self._owed.pop(offer, None)
