"""The leader's side of the conversation with clients. Reads, too, wait for the round's append."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import structlog
from msgspec import Struct

from roust_protocol import subjects
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.records import Failure
from roust_protocol.node_messages import TailLog
from roust_protocol.requests import Command, Query, ReadLog, Request
from roust_server.events import Commanded, Event
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.watches import Watches
from roust_server.queries import answer, topic_of
from roust_server.state.lookup import find_alloc, find_task
from roust_server.state.state import State

log = structlog.get_logger()

_BUG = Failure("refused", "the leader hit a bug and changed nothing; its log has the details")


class Call(NamedTuple):
    actor: str
    reply: str
    request: Request


class Answer(Struct, frozen=True):
    """A `Reply` whose value has yet to be encoded."""

    index: int
    value: object = None
    failure: Failure | None = None


class ClientDesk:
    def __init__(self, state: State, submit: Callable[[Event], bool]) -> None:
        self.watches = Watches[Call](state.index)
        self._state = state
        self._submit = submit
        self._calls: list[Call] = []

    def hear(self, call: Call) -> None:
        if isinstance(call.request.body, Command):
            self._submit(Commanded(call.actor, call.request.id, call.request.body))
        self._calls.append(call)

    def outgoing(self, now: float) -> Iterator[Outgoing]:
        calls, self._calls = self._calls, []
        for call in [*(call for call in calls if not self._hold(call, now)), *self.watches.due(now)]:
            try:
                yield self._respond(call)
            except (NotFound, Refused) as error:
                yield Outgoing(call.reply, Answer(self._state.index, failure=Failure.of(error)))
            except Exception:  # the client would ask again, and take down each leader in turn
                log.exception("a query failed", query=type(call.request.body).__name__)
                yield Outgoing(call.reply, Answer(self._state.index, failure=_BUG))

    def _hold(self, call: Call, now: float) -> bool:
        request = call.request
        if request.after is None or not isinstance(request.body, Query):
            return False
        try:
            return self.watches.hold(
                call, topic_of(self._state, request.body), request.after, now + request.wait
            )
        except (NotFound, Refused):
            return False

    def _respond(self, call: Call) -> Outgoing:
        state, body = self._state, call.request.body
        if isinstance(body, ReadLog):
            return self._forward(body, call)
        if isinstance(body, Query):
            return Outgoing(call.reply, Answer(state.index, answer(state, body)))
        receipt = state.receipts.get((call.actor, call.request.id))
        if receipt is None:
            return Outgoing(call.reply, Answer(state.index, failure=_BUG))
        return Outgoing(call.reply, Answer(state.index, receipt.result, receipt.failure))

    def _forward(self, read: ReadLog, call: Call) -> Outgoing:
        """The node may answer this one request, so the output does not pass through the leader."""
        alloc = find_alloc(self._state, read.alloc)
        task = find_task(self._state, alloc, read.task)
        node = self._state.nodes.get(alloc.node)
        if node is None or node.status == "down":
            raise Refused(f"the logs of {alloc.name} are on {alloc.node}, which is down")
        tail = TailLog(
            alloc.id, task, read.stream, read.offset, call.request.wait, alloc.exited_at is not None
        )
        return Outgoing(subjects.to_node(alloc.node), tail, call.reply)
