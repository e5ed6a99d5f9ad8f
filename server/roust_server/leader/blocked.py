"""Jobs that wait for room. It is offered by priority, and then to whoever has gone longest without."""

from collections.abc import Iterator
from heapq import merge
from itertools import count
from typing import NamedTuple

from roust_protocol.model.job import Amounts, JobKey
from roust_protocol.model.records import Evaluation
from roust_protocol.waits import NoRoom
from roust_server.scheduler.feasibility import Needs
from roust_server.state.forking import fork_attributes
from roust_server.state.state import State


class _Want(NamedTuple):
    priority: int
    ask: Amounts
    needs: Needs


class _Entry(NamedTuple):
    wants: tuple[_Want, ...]
    placed: int  # by its evaluation, so far


class Offer(NamedTuple):
    urgency: int  # the lowest goes first
    arrival: int
    job: JobKey


class Blocked:
    """Jobs that want the same stand in one line, so room that suits none of them costs one comparison."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._lines: dict[_Want, dict[JobKey, Offer]] = {}
        self._entries: dict[JobKey, _Entry] = {}
        self._updates: dict[JobKey, None] = {}
        self._arrivals = count()

    def fork(self, state: State) -> "Blocked":
        return fork_attributes(self, _state=state, _arrivals=count(next(self._arrivals)))

    def track(self, key: JobKey, evaluation: Evaluation | None) -> None:
        """A job goes to the back of its lines whenever it has been given room."""
        shortfalls = [wait for wait in evaluation.waits if isinstance(wait, NoRoom)] if evaluation else []
        self._updates.pop(key, None)
        if any(wait.for_update for wait in shortfalls):
            self._updates[key] = None
        entry = _Entry(self._wants(key, shortfalls), evaluation.placed) if evaluation and shortfalls else None
        if entry == self._entries.get(key):
            return
        for want in self._entries.pop(key, _Entry((), 0)).wants:
            del self._lines[want][key]
            if not self._lines[want]:
                del self._lines[want]
        if entry:
            self._entries[key] = entry
            for want in entry.wants:
                self._lines.setdefault(want, {})[key] = Offer(-want.priority, next(self._arrivals), key)

    def offers(self, nodes: list[str]) -> Iterator[Offer]:
        """Let each job take its room before asking for the next offer: they end when the room is gone."""
        return merge(*(self._offers(want, list(line.values()), nodes) for want, line in self._lines.items()))

    def updating_on(self, nodes: list[str]) -> list[JobKey]:
        """An update can add the room of the alloc that it replaces, so any gain on its nodes may help."""
        groups = ((key, group) for key in self._updates for group in self._state.jobs[key].groups.values())
        return [key for key, group in groups if not group.copies.keys().isdisjoint(nodes)]

    def _offers(self, want: _Want, line: list[Offer], nodes: list[str]) -> Iterator[Offer]:
        waiting = iter(line)
        for node in nodes:
            while self._has_room(node, want):
                if (offer := next(waiting, None)) is None:
                    return
                yield offer

    def _has_room(self, name: str, want: _Want) -> bool:
        node = self._state.nodes.get(name)
        if node is None or want.needs.objection_to(node):
            return False
        return want.ask.fits_in(self._state.columns.free_on(name))

    def _wants(self, key: JobKey, shortfalls: list[NoRoom]) -> tuple[_Want, ...]:
        job = self._state.jobs[key].spec
        groups = {group.name: group for group in job.groups}
        wants = (_Want(job.priority, w.ask, Needs.of(job, groups[w.group.name])) for w in shortfalls)
        return tuple(dict.fromkeys(wants))
