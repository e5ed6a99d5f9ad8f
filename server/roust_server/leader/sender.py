"""Putting a round's messages on the bus. Long listings are encoded aside, so that nobody waits for them."""

import asyncio
import contextlib
from collections.abc import Iterable

from msgspec import Raw
from msgspec.msgpack import encode

from roust_protocol.bus import Bus
from roust_protocol.requests import Reply
from roust_server.leader.client_desk import Answer
from roust_server.leader.outgoing import Outgoing

_ROWS_AT_A_TIME = 1000
_MAX_LISTINGS = 64


class Sender:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._listings: asyncio.Queue[tuple[str, int, list[object]]] = asyncio.Queue(_MAX_LISTINGS)

    async def send(self, messages: Iterable[Outgoing]) -> None:
        for subject, message, reply in messages:
            if not isinstance(message, Answer):
                await self._bus.publish(subject, encode(message), reply)
            elif isinstance(message.value, list) and len(message.value) > _ROWS_AT_A_TIME:
                with contextlib.suppress(asyncio.QueueFull):  # the client asks again
                    self._listings.put_nowait((subject, message.index, message.value))
            else:
                await self._answer(subject, message)

    async def send_listings(self) -> None:
        while True:
            subject, index, rows = await self._listings.get()
            encoded: list[Raw] = []
            for start in range(0, len(rows), _ROWS_AT_A_TIME):
                encoded += (Raw(encode(row)) for row in rows[start : start + _ROWS_AT_A_TIME])
                await asyncio.sleep(0)
            await self._answer(subject, Answer(index, encoded))

    async def _answer(self, subject: str, answer: Answer) -> None:
        await self._bus.publish(
            subject, encode(Reply(answer.index, Raw(encode(answer.value)), answer.failure))
        )
