"""Jobs that could evict a group's allocs, and wait until the group can spare one."""

from collections.abc import Iterator
from operator import gt
from typing import NamedTuple

from roust_protocol.model.job import GroupKey, JobKey
from roust_server.leader.offers import Lines, Offer
from roust_server.scheduler.allowance import Allowance, is_ailing
from roust_server.state.group_state import Standing
from roust_server.state.state import State


class _Slack(NamedTuple):
    """A rise in any of these may help a job that waits."""

    healthy: int = 0  # how many such allocs could go
    unproven: int = 0
    idle: int = 0
    is_ailing: bool = False  # so another node may be the better choice

    @classmethod
    def of(cls, state: State, key: GroupKey) -> "_Slack":
        if key.job not in state.jobs:
            return cls()
        allocs, (healthy, unproven) = state.jobs[key.job].group(key.name), Allowance.of(state, key)
        unproven = min(unproven, allocs.count(Standing.UNPROVEN))
        return cls(max(0, healthy), max(0, unproven), allocs.count(Standing.IDLE), is_ailing(state, key))


class Spared:
    def __init__(self) -> None:
        self._lines = Lines[GroupKey]()
        self._seen: dict[JobKey, dict[GroupKey, _Slack]] = {}  # the groups that have a line
        self.relieved: dict[GroupKey, None] = {}  # until their lines have had an offer

    def join(self, state: State, offer: Offer, groups: list[GroupKey]) -> None:
        self._lines.join(offer, groups)
        for key in groups:
            self._seen.setdefault(key.job, {})[key] = _Slack.of(state, key)

    def leave(self, job: JobKey) -> None:
        for key in self._lines.leave(job):
            del self._seen[key.job][key]
            if not self._seen[key.job]:
                del self._seen[key.job]

    def notice(self, state: State, job: JobKey) -> bool:
        """Whenever the job or one of its allocs has changed. Returns whether there are new offers."""
        if not (seen := self._seen.get(job)):
            return False
        is_news = False
        for key, old in seen.items():
            seen[key] = _Slack.of(state, key)
            if any(map(gt, seen[key], old)):
                self.relieved[key], is_news = None, True
        return is_news

    def offers(self, state: State) -> list[Iterator[Offer]]:
        return [self._offers(state, key) for key in self.relieved]

    def _offers(self, state: State, key: GroupKey) -> Iterator[Offer]:
        for offer in sorted(self._lines.by_cause.get(key, {}).values()):
            if not any(_Slack.of(state, key)):
                return
            yield offer
