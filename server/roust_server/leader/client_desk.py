"""The leader's side of the conversation with clients. Reads, too, wait for the round's append."""

from collections.abc import Callable, Iterator
from functools import partial

from roust_protocol.commands import CollectGarbage, Command, EnrolNode
from roust_protocol.errors import Denied
from roust_protocol.node_requests import NodeRequest
from roust_protocol.requests import PlanJob, ReadBackup
from roust_server.access import authorise
from roust_server.events import Commanded, Event
from roust_server.leader.backup_desk import BackupDesk
from roust_server.leader.calls import BUG, Answer, Call, failure_of
from roust_server.leader.forwarding import forward
from roust_server.leader.issuer import EarnsSecret, Issuer
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.plan_desk import PlanDesk
from roust_server.leader.query_desk import QueryDesk
from roust_server.state.state import State

_Errand = NodeRequest | ReadBackup


class ClientDesk:
    def __init__(
        self,
        state: State,
        issuer: Issuer,
        queries: QueryDesk,
        backups: BackupDesk,
        submit: Callable[[Event], bool],
        plans: PlanDesk,
    ) -> None:
        self._state = state
        self._issuer = issuer
        self._queries = queries
        self._backups = backups
        self._submit = submit
        self._plans = plans
        self._errands: list[Call] = []
        self._commands: list[tuple[Call, str | Denied]] = []  # each with its actor

    def hear(self, call: Call, now: float) -> None:
        """A command is authorised now, and a read when it is answered, which may be after a long wait."""
        body = call.request.body
        if isinstance(body, Command):
            self._commands.append((call, self._obey(call, body, now)))
        elif isinstance(body, _Errand):
            self._errands.append(call)
        elif isinstance(body, PlanJob):
            self._plans.hear(call, body.run, now)
        else:
            self._queries.hear(call, body, now)

    def outgoing(self, now: float) -> Iterator[Outgoing]:
        is_busy = False
        for message in self._answers(now):
            is_busy = True
            yield message
        yield from self._plans.outgoing(now, is_busy)

    def _answers(self, now: float) -> Iterator[Outgoing]:
        errands, commands, self._errands, self._commands = self._errands, self._commands, [], []
        self._backups.drop_abandoned(now)
        for call, actor in commands:
            if self._is_unfinished(call, actor):
                self._commands.append((call, actor))
            else:
                yield self._attempt(call, partial(self._result, call, actor, now))
        for call in errands:
            yield self._attempt(call, partial(self._run_errand, call, now))
        yield from self._queries.outgoing(now)

    def _obey(self, call: Call, command: Command, now: float) -> str | Denied:
        try:
            actor = authorise(self._state, call.token, command, now).name
        except Denied as denial:
            return denial
        life = self._issuer.credential_life if isinstance(command, EnrolNode) else 0.0
        self._submit(Commanded(actor, call.request.id, command, call.token, life, call.warnings))
        return actor

    def _is_unfinished(self, call: Call, actor: str | Denied) -> bool:
        if not isinstance(call.request.body, CollectGarbage) or isinstance(actor, Denied):
            return False
        receipt = self._state.receipts.get((actor, call.request.id))
        return receipt is not None and not receipt.failure and self._state.cluster.collecting is not None

    def _attempt(self, call: Call, respond: Callable[[], Outgoing]) -> Outgoing:
        try:
            return respond()
        except Exception as error:
            index = self._state.index
            return Outgoing(call.reply, Answer(index, index, failure=failure_of(error, call)))

    def _result(self, call: Call, actor: str | Denied, now: float) -> Outgoing:
        state, body = self._state, call.request.body
        if isinstance(actor, Denied):
            raise actor
        receipt = state.receipts.get((actor, call.request.id))
        if receipt is None:
            raise BUG.error()
        earned = isinstance(body, EarnsSecret) and not receipt.failure and self._issuer.answer(body, now)
        answer = Answer(receipt.created_index, state.index, earned or receipt.result, receipt.failure)
        return Outgoing(call.reply, answer)

    def _run_errand(self, call: Call, now: float) -> Outgoing:
        state, body = self._state, call.request.body
        asker = authorise(state, call.token, body, now)
        if isinstance(body, ReadBackup):
            return Outgoing(call.reply, Answer(state.index, state.index, self._backups.page(body, now)))
        return forward(state, call.request, asker, call.reply)
