"""Answering queries and reads of events, at once or when there is news.

Those who ask the same share one answer, and a round answers only so much, so no crowd keeps commands waiting.
"""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple, get_args

from msgspec.msgpack import encode
from msgspec.structs import replace

from roust_protocol.model.members import Token
from roust_protocol.model.records import Alloc
from roust_protocol.queries import MAX_PAGE, EventTopic, Query, ReadEvents
from roust_protocol.views import EventPage, Page
from roust_server.access import authorise
from roust_server.events import Decision
from roust_server.leader.calls import Answer, Call, failure_of
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.watches import Watches
from roust_server.queries.answers import answer
from roust_server.queries.feed import EVERY_KEY, Feed
from roust_server.queries.freshness import Freshness
from roust_server.state.state import State

ROWS_PER_ROUND = 2000  # for queries that wait, and as many for those that do not
_COST_OF_ASKING = 5  # in rows
_COST_OF_FAILING = 100  # it looks for what was meant
_TICKS = 20  # a second. Waits that end within one share a round


class _Asker(NamedTuple):
    call: Call
    body: Query | ReadEvents  # a reader of events moves on while it waits
    until: float


_Line = dict[tuple[str, bytes], list[_Asker]]  # by token and question, in order of arrival


class QueryDesk:
    def __init__(self, state: State, feed: Feed) -> None:
        self._state = state
        self._feed = feed
        self._freshness = Freshness(state)
        self._watchers = Watches[_Asker]()
        self._listeners = Watches[_Asker]()
        self._hurried: _Line = {}
        self._patient: _Line = {}

    def hear(self, call: Call, body: Query | ReadEvents, now: float) -> None:
        wait = call.request.wait
        self._line_up(_Asker(call, body, ceil((now + wait) * _TICKS) / _TICKS if wait else now))

    def apply(self, decision: Decision) -> list[Alloc]:
        """As `State.apply`, and those who waited for it are answered once it is acknowledged."""
        touched, index_before = self._freshness.notice(decision), self._state.index
        reassigned = self._feed.apply(decision)
        for asker in self._watchers.woken_by(touched) if self._watchers else ():
            self._line_up(asker)
        for asker in self._listeners.woken_by(self._feed.subjects_of_latest()) if self._listeners else ():
            self._line_up(_moved_on(asker, index_before))
        return reassigned

    def next_time(self, now: float) -> float:
        if self._hurried or self._patient:
            return now
        return min(self._watchers.next_deadline(), self._listeners.next_deadline())

    def outgoing(self, now: float) -> Iterator[Outgoing]:
        """Call this only when all of the state is acknowledged."""
        for asker in self._watchers.expired(now):
            self._line_up(asker)
        for asker in self._listeners.expired(now):
            self._line_up(_moved_on(asker, self._state.index))
        for line in (self._hurried, self._patient):
            spent = 0
            while line and spent < ROWS_PER_ROUND:
                askers = line.pop(next(iter(line)))
                spent += _COST_OF_ASKING + len(askers)
                due, found = self._serve(askers, now)
                if found:
                    spent += _cost(found)
                if found and due:
                    first, *others = (asker.call.reply for asker in due)
                    yield Outgoing(first, replace(found, copies=tuple(others)))

    def _line_up(self, asker: _Asker) -> None:
        line = self._patient if asker.call.request.wait else self._hurried
        line.setdefault((asker.call.token, encode(asker.body)), []).append(asker)

    def _serve(self, askers: list[_Asker], now: float) -> tuple[list[_Asker], Answer | None]:
        """Those who are due the answer; the rest now wait, and will be authorised anew."""
        state, (call, body, _), index = self._state, askers[0], self._state.index
        try:
            token = authorise(state, call.token, body, now)
            if isinstance(body, ReadEvents):
                return self._serve_events(askers, body, token, now)
            topics, index = self._freshness.basis(body, token.rights)
            askers = [
                asker
                for asker in askers
                if (after := asker.call.request.after) is None
                or index > after
                or asker.until <= now
                or not self._watchers.hold(asker, call.token, topics, asker.until)
            ]
            return askers, Answer(index, state.index, answer(state, body, token, now)) if askers else None
        except Exception as error:
            return askers, Answer(index, state.index, failure=failure_of(error, call))

    def _serve_events(
        self, askers: list[_Asker], read: ReadEvents, token: Token, now: float
    ) -> tuple[list[_Asker], Answer]:
        page, index = self._feed.page(read, token), self._state.index
        if not (page.events or page.missed or page.through < index):
            wanted = read.topics or dict.fromkeys(get_args(EventTopic), (EVERY_KEY,))
            subjects = [(topic, key) for topic, keys in wanted.items() for key in keys]
            askers = [
                a
                for a in askers
                if a.until <= now or not self._listeners.hold(a, token.id, subjects, a.until)
            ]
        return askers, Answer(page.through, index, page)


def _moved_on(asker: _Asker, index: int) -> _Asker:
    """Nothing up to the index woke it, so it has missed nothing, even if those events are gone."""
    return asker._replace(body=replace(asker.body, after=index))


def _cost(found: Answer) -> int:
    match found.value:
        case list(rows):
            return len(rows)
        case Page(rows=rows, next=more):  # a short page with more to come was a long search
            return MAX_PAGE if more and not rows else len(rows)
        case EventPage(events=events, through=through):
            return MAX_PAGE if through < found.as_of else len(events)
    return _COST_OF_FAILING if found.failure else 0
