"""The leader's side of the conversation with clients. Reads, too, wait for the round's append."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import structlog
from msgspec import Struct

from roust_protocol.errors import Denied, NotFound, Refused
from roust_protocol.model.records import Failure
from roust_protocol.requests import Command, EnrolNode, NodeRequest, Query, ReadBackup, Request
from roust_server.access import authorise
from roust_server.events import Commanded, Event
from roust_server.leader.backup_desk import BackupDesk
from roust_server.leader.forwarding import forward
from roust_server.leader.issuer import EarnsSecret, Issuer
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.watches import Watches
from roust_server.queries import answer, topic_of
from roust_server.state.state import State

log = structlog.get_logger()

_BUG = Failure("refused", "the leader hit a bug and changed nothing; its log has the details")


class Call(NamedTuple):
    token: str  # its id
    reply: str
    request: Request


class Answer(Struct, frozen=True):
    """A `Reply` whose value has yet to be encoded."""

    index: int
    value: object = None
    failure: Failure | None = None


class ClientDesk:
    def __init__(
        self, state: State, issuer: Issuer, backups: BackupDesk, submit: Callable[[Event], bool]
    ) -> None:
        self.watches = Watches[Call](state.index)
        self._state = state
        self._issuer = issuer
        self._backups = backups
        self._submit = submit
        self._calls: list[Call] = []
        self._commands: list[tuple[Call, str | Denied]] = []  # each with its actor

    def hear(self, call: Call, now: float) -> None:
        """A command is authorised now, and a read when it is answered, which may be after a long wait."""
        request = call.request
        if not isinstance(request.body, Command):
            self._calls.append(call)
            return
        try:
            actor = authorise(self._state, call.token, request.body, now).name
        except Denied as denial:
            self._commands.append((call, denial))
            return
        life = self._issuer.credential_life if isinstance(request.body, EnrolNode) else 0.0
        self._submit(Commanded(actor, request.id, request.body, call.token, life))
        self._commands.append((call, actor))

    def outgoing(self, now: float) -> Iterator[Outgoing]:
        calls, commands, self._calls, self._commands = self._calls, self._commands, [], []
        self._backups.drop_abandoned(now)
        for call, actor in commands:
            yield self._attempt(call, partial(self._result, call, actor, now))
        for call in [*(call for call in calls if not self._hold(call, now)), *self.watches.due(now)]:
            yield self._attempt(call, partial(self._read, call, now))

    def _attempt(self, call: Call, respond: Callable[[], Outgoing]) -> Outgoing:
        try:
            return respond()
        except (NotFound, Refused) as error:
            return Outgoing(call.reply, Answer(self._state.index, failure=Failure.of(error)))
        except Exception:  # the client would ask again, and take down each leader in turn
            log.exception("a request failed", request=type(call.request.body).__name__)
            return Outgoing(call.reply, Answer(self._state.index, failure=_BUG))

    def _hold(self, call: Call, now: float) -> bool:
        request = call.request
        if request.after is None or not isinstance(request.body, Query):
            return False
        try:
            authorise(self._state, call.token, request.body, now)
            topic = topic_of(self._state, request.body)
        except (NotFound, Refused):
            return False
        return self.watches.hold(call, topic, request.after, now + request.wait)

    def _result(self, call: Call, actor: str | Denied, now: float) -> Outgoing:
        state, body = self._state, call.request.body
        if isinstance(actor, Denied):
            raise actor
        receipt = state.receipts.get((actor, call.request.id))
        if receipt is None:
            return Outgoing(call.reply, Answer(state.index, failure=_BUG))
        if isinstance(body, EarnsSecret) and not receipt.failure:
            return Outgoing(call.reply, Answer(state.index, self._issuer.answer(body, now)))
        return Outgoing(call.reply, Answer(state.index, receipt.result, receipt.failure))

    def _read(self, call: Call, now: float) -> Outgoing:
        state, body = self._state, call.request.body
        asker = authorise(state, call.token, body, now)
        if isinstance(body, NodeRequest):
            return forward(state, call.request, asker, call.reply)
        if isinstance(body, ReadBackup):
            return Outgoing(call.reply, Answer(state.index, self._backups.page(body, now)))
        assert isinstance(body, Query)
        return Outgoing(call.reply, Answer(state.index, answer(state, body, asker, now)))
