"""Getting one request to the leader and its reply back, across elections and lost messages."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec

from roust_protocol import subjects
from roust_protocol.bus import MAX_MESSAGE, Bus, NoAnswer
from roust_protocol.commands import Command
from roust_protocol.credentials import Credential
from roust_protocol.errors import Refused, Unreachable
from roust_protocol.health import ServerHealth
from roust_protocol.requests import Body, Reply, Request

T = TypeVar("T")

PATIENCE = 30.0  # outlasts two elections of the bus, and is far less than receipts are kept
_FIRST_TIMEOUT = 1.0
_RETRY = 0.02
_WHEN_NOT_HELD = 1.0
_MOVE_ON = 2.0  # a server that brings no answer for this long may be cut off from the others

_decode_reply = msgspec.msgpack.Decoder(Reply).decode


class Transport:
    def __init__(self, bus: Bus, patience: float = PATIENCE) -> None:
        self._bus = bus
        self.patience = patience
        self._unanswered_since: dict[str, float] = {}  # by subject

    @property
    def credential(self) -> Credential:
        return self._bus.credential

    def new_request_id(self) -> str:
        return secrets.token_hex(12)

    async def call(
        self, body: Body, kind: type[T], after: int | None = None, wait: float = 0.0
    ) -> tuple[T, int]:
        """The answer, and the index of the state that it came from.

        Each try carries the same id, so a command acts once however many of them arrive.
        """
        clock = asyncio.get_running_loop().time
        until = clock() + wait
        reply = await self._deliver(Request(self.new_request_id(), body, after, wait))
        if after is not None and reply.index <= after and clock() < until:
            await asyncio.sleep(min(until - clock(), _WHEN_NOT_HELD))  # or the caller would spin
        if reply.failure:
            failure = reply.failure.error()
            failure.index = reply.index
            raise failure
        return msgspec.msgpack.decode(reply.value, type=kind), reply.index

    async def health(self) -> list[ServerHealth]:
        """From whichever server answers first."""
        answer = await self._ask(subjects.health(self.credential.name), lambda _: b"", 0)
        return msgspec.msgpack.decode(answer, type=list[ServerHealth])

    async def _deliver(self, request: Request) -> Reply:
        doubt = "; the command may or may not have taken effect" if isinstance(request.body, Command) else ""
        subject = subjects.from_client(self.credential.name)
        return _decode_reply(await self._ask(subject, partial(_encoded, request), request.wait, doubt))

    async def _ask(
        self, subject: str, message: Callable[[float], bytes], wait: float, doubt: str = ""
    ) -> bytes:
        """Each try waits only for what is left of the wait."""
        clock, timeout = asyncio.get_running_loop().time, _FIRST_TIMEOUT
        until, deadline = clock() + wait, clock() + wait + self.patience
        while (began := clock()) < deadline:
            left = min(max(until - began, 0.0), wait)
            try:
                answer = await self._bus.request(
                    subject, message(left), min(left + timeout, deadline - began)
                )
            except NoAnswer:
                timeout += max(0.0, clock() - began - left) / 2  # a long listing may simply be slow
                await self._note_silence(subject, min(began + left, clock()), clock())
                await asyncio.sleep(_RETRY)
            else:
                self._unanswered_since.pop(subject, None)
                return answer
        raise Unreachable(
            f"the cluster did not answer within {self.patience:g}s{doubt};"
            " most of its servers must be running, and `roust doctor` looks for the cause"
        )

    async def _note_silence(self, subject: str, since: float, now: float) -> None:
        if now - self._unanswered_since.setdefault(subject, since) >= _MOVE_ON:
            self._unanswered_since[subject] = now
            await self._bus.move_on()


def _encoded(request: Request, wait: float) -> bytes:
    try:
        data = msgspec.msgpack.encode(msgspec.structs.replace(request, wait=wait))
    except (OverflowError, UnicodeError) as error:
        raise Refused(f"the request cannot be sent: {error}") from None
    if len(data) > MAX_MESSAGE:
        raise Refused(f"the request is {len(data) // 2**20} MB; the limit is {MAX_MESSAGE // 2**20} MB")
    return data
