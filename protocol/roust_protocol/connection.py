"""The bus, over NATS: one connection, which comes back by itself after any fault."""

import asyncio
import contextlib
import secrets
import ssl
from collections import deque
from collections.abc import Callable
from itertools import count
from random import random

import nats.errors
from msgspec.structs import replace
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from roust_protocol import subjects
from roust_protocol.bus import Envelope, Handler, NoAnswer, NoResponders, Unsubscribe
from roust_protocol.credentials import Credential
from roust_protocol.errors import RoustError
from roust_protocol.hardy_client import HardyClient, cancel_for_good
from roust_protocol.obstacles import obstacle_behind, unanswered

Warn = Callable[[str], object]

PULSE = 1.0

_PART_SIZE = 2**20
_PART = "Roust-Part"
_KEPT_ADDRESSES = 9
_AFTER_REFUSAL = 1.0  # each try costs a server a handshake


class Connection:
    def __init__(self, credential: Credential, warn: Warn | None = None, pulse: float = PULSE) -> None:
        """A server that is frozen or cut off is left after three pulses, and tried for one."""
        self._pulse = pulse
        self.credential = credential  # kept current: servers say where the others are
        self.client = HardyClient(self._on_addresses)
        self.interruptions = 0
        self._inbox = f"{subjects.inbox(credential.role, credential.name)}.{secrets.token_hex(8)}"
        self._serials = count()
        self._answers: dict[str, asyncio.Future[bytes]] = {}
        self._handlers: dict[str, Handler] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._parts: dict[str, list[bytes]] = {}
        self._warn = warn
        self._warnings: set[str] = set()  # since the last time it connected
        self._obstacles: deque[RoustError] = deque(maxlen=len(credential.servers))
        self._refused_by_all: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._reopening: asyncio.Task[None] | None = None
        self._closing = False

    @classmethod
    async def open(
        cls, credential: Credential, patience: float | None = None, warn: Warn | None = None
    ) -> "Connection":
        """Connect, trying for `patience` seconds or for ever. Afterwards it reconnects by itself."""
        self = cls.in_background(credential, warn)
        assert self._reopening
        endings = [self._reopening, *([] if patience is None else [self._refused_by_all])]
        try:
            await asyncio.wait(endings, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if self._reopening:
                raise self._obstacles[-1] if self._obstacles else unanswered(credential)
        except BaseException:
            await self.aclose()
            raise
        return self

    @classmethod
    def in_background(
        cls, credential: Credential, warn: Warn | None = None, pulse: float = PULSE
    ) -> "Connection":
        """Usable at once, as if the bus were away."""
        self = cls(credential, warn, pulse)
        self._reopening = asyncio.create_task(self._connect())
        return self

    async def aclose(self) -> None:
        self._closing = True
        await cancel_for_good(self._reopening)
        if self.connected:
            with contextlib.suppress(nats.errors.Error, OSError):
                await self.client.flush(1)
        with contextlib.suppress(nats.errors.Error, OSError):
            await self.client.close()

    @property
    def connected(self) -> bool:
        return self.client.is_connected and not self._reopening

    async def move_on(self) -> None:
        if self.connected and len(self.credential.servers) > 1:
            await self.client.force_reconnect()

    async def publish(self, subject: str, data: bytes, reply: str = "") -> None:
        if not self.connected:
            return
        if len(data) <= _PART_SIZE or self.credential.role != "server":
            await self.client.publish(subject, data, reply)
            return
        starts = range(0, len(data), _PART_SIZE)
        for number, start in enumerate(starts, 1):
            header = {_PART: f"{number}/{len(starts)}"}
            await self.client.publish(subject, data[start : start + _PART_SIZE], reply, header)

    async def subscribe(self, subject: str, handler: Handler) -> Unsubscribe:
        async def unsubscribe() -> None:
            del self._handlers[subject]
            if subscription := self._subscriptions.pop(subject, None):
                with contextlib.suppress(nats.errors.Error):
                    await subscription.unsubscribe()

        self._handlers[subject] = handler
        if not self._reopening and not self.client.is_closed:  # otherwise the next client will listen
            await self._listen(subject, handler)
        return unsubscribe

    async def request(
        self, subject: str, data: bytes, timeout: float, headers: dict[str, str] | None = None
    ) -> bytes:
        """A client that the servers turn away gets their refusal, as trying again would not help."""
        if not self.connected:
            raise (
                self._obstacles[-1] if self._is_turned_away and self.credential.role == "client" else NoAnswer
            )
        reply = f"{self._inbox}.{next(self._serials)}"
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._answers[reply] = answer
        try:
            async with asyncio.timeout(timeout):
                await self.client.publish(subject, data, reply, headers)
                return await answer
        except TimeoutError:
            raise NoAnswer from None
        finally:
            del self._answers[reply]
            self._parts.pop(reply, None)

    async def _connect(self) -> None:
        credential = self.credential
        await self.client.connect(
            [f"nats://{address}" for address in credential.servers],
            dont_randomize=True,
            tls=ssl.create_default_context(cadata=credential.ca) if credential.ca else None,
            name=self.credential.name,
            user_jwt_cb=lambda: bytearray(self.credential.jwt.encode()),
            signature_cb=credential.sign,
            inbox_prefix=subjects.inbox(self.credential.role, self.credential.name),
            ping_interval=self._pulse,  # type: ignore[arg-type]
            max_outstanding_pings=2,
            connect_timeout=self._pulse,  # type: ignore[arg-type]
            reconnect_time_wait=0.05,  # type: ignore[arg-type]
            max_reconnect_attempts=-1,
            pending_size=0,  # by default, what was published while away is sent late
            error_cb=self._on_error,
            disconnected_cb=self._on_disconnected,
            reconnected_cb=self._on_reconnected,
            closed_cb=self._on_closed,
        )
        await self.client.subscribe(f"{self._inbox}.*", cb=self._on_answer)
        if credential.role == "client":
            await self.client.subscribe(subjects.NEW_LEADER, cb=self.abandon_requests)
        for subject, handler in list(self._handlers.items()):
            await self._listen(subject, handler)
        self._reopening = None
        self._obstacles.clear()
        self.interruptions += 1

    async def _listen(self, subject: str, handler: Handler) -> None:
        async def deliver(message: Msg) -> None:
            if (data := self._whole(message)) is not None:
                await handler(Envelope(message.subject, data, message.reply))

        self._subscriptions[subject] = await self.client.subscribe(subject, cb=deliver)

    async def _on_answer(self, message: Msg) -> None:
        answer = self._answers.get(message.subject)
        if answer is None or answer.done():
            return
        if message.headers and message.headers.get("Status") == "503":
            answer.set_exception(NoResponders())
        elif (data := self._whole(message)) is not None:
            answer.set_result(data)

    def _whole(self, message: Msg) -> bytes | None:
        """The payload, once all of its parts have come. Servers take no parts, so none can pile up there."""
        if not message.headers or _PART not in message.headers or self.credential.role == "server":
            return message.data
        number, _, total = message.headers[_PART].partition("/")
        parts = [] if number == "1" else self._parts.pop(message.subject, [])
        parts.append(message.data)
        if str(len(parts)) != number:
            return None
        if number == total:
            return b"".join(parts)
        self._parts[message.subject] = parts
        return None

    async def _on_error(self, error: Exception) -> None:
        obstacle = obstacle_behind(error, self.credential)
        overwhelmed = isinstance(error, nats.errors.SlowConsumerError)
        self.interruptions += overwhelmed
        cause = (
            "messages are being dropped" if overwhelmed else str(obstacle or error) or type(error).__name__
        )
        if self._warn and cause not in self._warnings:
            self._warnings.add(cause)
            self._warn(f"trouble on the bus: {cause}")
        if obstacle:
            await self._note_obstacle(obstacle)

    @property
    def _is_turned_away(self) -> bool:
        return len(self._obstacles) == self._obstacles.maxlen

    async def _note_obstacle(self, obstacle: RoustError) -> None:
        self._obstacles.append(obstacle)
        if self._is_turned_away:
            if not self._refused_by_all.done():
                self._refused_by_all.set_result(None)
            await asyncio.sleep(_AFTER_REFUSAL)

    def _on_addresses(self, live: list[str]) -> None:
        if self.credential.role == "server":  # it keeps to the nats-server beside it
            return
        known = tuple(dict.fromkeys((*sorted(live), *self.credential.servers)))[:_KEPT_ADDRESSES]
        self.credential = replace(self.credential, servers=known)
        self.client.aim_at(sorted(known, key=lambda address: (address not in live, random())))

    async def _on_reconnected(self) -> None:
        self._warnings.clear()
        self._obstacles.clear()

    async def _on_disconnected(self) -> None:
        self.interruptions += 1
        await self.abandon_requests()

    async def abandon_requests(self, _: object = None) -> None:
        """Whoever was to answer them is gone, so waiting would only delay the next try."""
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(NoAnswer())

    async def _on_closed(self) -> None:
        # nats-py gives up for good on most server errors.
        if not self._closing and not self._reopening:
            self.client = HardyClient(self._on_addresses)
            self._reopening = asyncio.create_task(self._connect())
