"""Jobs that wait for room. It is offered by priority, and then to whoever has gone longest without."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import count
from typing import NamedTuple

from roust_protocol.model.job import GroupKey, JobKey
from roust_protocol.model.records import Evaluation
from roust_protocol.shortfalls import NoRoom
from roust_protocol.waits import Sparing
from roust_server.leader.offers import Lines, Offer
from roust_server.leader.spared import Spared
from roust_server.leader.suited import Suited
from roust_server.leader.wants import Gains, Want, has_room_to_update
from roust_server.scheduler.distinct import limits_of
from roust_server.state.clearances import nodes_counted_on
from roust_server.state.forking import fork_attributes
from roust_server.state.state import State


class _Entry(NamedTuple):
    wants: tuple[Want, ...]
    updates: tuple[tuple[GroupKey, Want], ...]  # those of them that are for an update
    clearing: tuple[str, ...]
    placed: int  # by its evaluation, so far

    @classmethod
    def of(cls, state: State, evaluation: Evaluation | None) -> "_Entry | None":
        """None unless it waits for room."""
        if not (evaluation and evaluation.waits):
            return None
        job, wants, updates = state.jobs[evaluation.job].spec, [], []
        in_the_way = {wait.group: wait.allocs for wait in evaluation.waits if isinstance(wait, Sparing)}
        for wait in evaluation.waits:
            if isinstance(wait, NoRoom | Sparing) and (group := job.group(wait.group.name)):
                allocs = map(state.allocs.get, in_the_way.get(wait.group, ()))
                spared = frozenset(alloc.group_key for alloc in allocs if alloc)
                for_update = isinstance(wait, NoRoom) and wait.for_update
                wants.append(want := Want.of(state, job, group, spared, for_update=for_update))
                if for_update:
                    updates.append((wait.group, want))
        clearing = nodes_counted_on(evaluation)
        if not (wants or clearing):
            return None
        return cls(tuple(dict.fromkeys(wants)), tuple(updates), clearing, evaluation.placed)


class Blocked:
    """Jobs that want the same stand in one line, so room that suits none of them costs one comparison."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._entries: dict[JobKey, _Entry] = {}
        self._lines = Lines[Want]()
        self._clearing = Lines[str]()  # by node
        self._updating: dict[JobKey, None] = {}
        self._spared = Spared()
        self._arrivals = count(1)
        self._ranks: dict[JobKey, int] = {}  # of every job, to tell when its allocs become easier to evict
        self._suited = Suited(state)
        self._roomier: dict[str, None] = {}  # nodes that may have gained room, until it has all been offered
        self._unseen: dict[str, None] = {}  # those of them that `stirred` has yet to see
        self._offers: Iterator[Offer] | None = None
        self._next: Offer | None = None

    def __contains__(self, job: JobKey) -> bool:
        return job in self._entries

    def fork(self, state: State) -> "Blocked":
        arrivals = count(next(self._arrivals))
        return fork_attributes(self, _state=state, _arrivals=arrivals, _offers=None, _next=None)

    @property
    def has_news(self) -> bool:
        return bool(self._roomier or self._spared.has_news)

    def track(self, key: JobKey, evaluation: Evaluation | None) -> None:
        """With its open evaluation. A job goes to the back of its lines whenever it has been given room."""
        self._notice_rank(key)
        self._spared.notice(self._state, key)
        entry, old = _Entry.of(self._state, evaluation), self._entries.get(key)
        if entry == old:
            return
        for node in sorted(set(old.clearing if old else ()).difference(entry.clearing if entry else ())):
            self.notice_room(node)
        for want in set(self._lines.leave(key)).difference(entry.wants if entry else ()):
            self._suited.forget(want)
        self._clearing.leave(key)
        self._spared.leave(key)
        self._updating.pop(key, None)
        if entry:
            self._join(key, entry)
        else:
            del self._entries[key]

    def notice_room(self, node: str) -> None:
        """The node may have gained room, have changed, or have gone."""
        self._roomier[node] = self._unseen[node] = self._offers = None

    def notice_job(self, key: JobKey) -> None:
        """One of its allocs has changed, so it may be able to spare another."""
        self._spared.notice(self._state, key)
        self._spared.announce()

    def counting_on(self, node: str) -> Iterable[JobKey]:
        """The jobs that wait for room which is on its way there."""
        return self._clearing.by_cause.get(node, ())

    def stirred(self) -> list[JobKey]:
        """The jobs that had a stake in the nodes which have changed. Ask before each `peek`."""
        if not self._unseen:
            return []
        nodes, self._unseen = self._unseen, {}
        jobs = [job for node in nodes for job in self.counting_on(node)]
        for key in self._updating:
            if any(has_room_to_update(self._state, *update, nodes) for update in self._entries[key].updates):
                jobs.append(key)
        if redescribed := self._suited.notice(self._state, nodes):
            jobs += (key for key in self._entries if self._counts_by_property(key, redescribed))
        return jobs

    def peek(self, *, is_idle: bool) -> Offer | None:
        """Let each job take its room before asking for the next offer: they end when the room is gone."""
        if is_idle:  # each victim's look may relieve its group, and one look at the preemptor serves for all
            self._spared.announce()
        return min(filter(None, (self._room_offer(), self._spared.peek(self._state))), default=None)

    def pop(self, offer: Offer) -> None:
        self._spared.pop(offer)
        if offer == self._next:
            self._next = None

    def _room_offer(self) -> Offer | None:
        if self._offers is None and self._roomier:
            self._offers, self._next = merge(*self._room_offers()), None
        if self._offers is not None and self._next is None:
            self._next = next(self._offers, None)
            if self._next is None:
                self._roomier, self._offers = {}, None
        return self._next

    def _join(self, key: JobKey, entry: _Entry) -> None:
        offer = Offer(-self._state.jobs[key].spec.priority, next(self._arrivals), key)
        self._entries[key] = entry
        self._lines.join(offer, entry.wants)
        self._clearing.join(offer, entry.clearing)
        if entry.updates:
            self._updating[key] = None
        # Among equals, a job finishes the nodes that it has begun to clear before another begins one.
        spared = sorted({group for want in entry.wants for group in want.reach.spared})
        self._spared.join(self._state, offer._replace(arrival=0) if entry.clearing else offer, spared)

    def _notice_rank(self, key: JobKey) -> None:
        """A lower priority, or the end of a hold, puts a job's room within the reach of others."""
        if (job := self._state.jobs.get(key)) is None:
            self._ranks.pop(key, None)
            return
        rank = self._state.evictable.rank_of_job(key)
        if rank < self._ranks.get(key, rank):
            for node in sorted({node for allocs in job.groups.values() for node in allocs.copies}):
                self.notice_room(node)
        self._ranks[key] = rank

    def _counts_by_property(self, key: JobKey, nodes: list[str]) -> bool:
        """An alloc whose node takes another value leaves a place under the old one."""
        job = self._state.jobs[key]
        if all(allocs.copies.keys().isdisjoint(nodes) for allocs in job.groups.values()):
            return False
        return any(limit.attribute for group in job.spec.groups for limit in limits_of(job.spec, group))

    def _room_offers(self) -> Iterator[Iterator[Offer]]:
        if not (self._lines.by_cause and (gains := Gains(self._state, self._roomier))):
            return
        for want, line in self._lines.by_cause.items():
            if gains.may_hold(want) and (suited := self._suited.to(self._state, want) & gains.bits):
                turns = zip(list(line.values()), gains.openings(want, suited), strict=False)
                yield (offer for offer, _ in turns)
