"""Putting a round's messages on the bus. Bulky answers go aside, so that nobody waits for them."""

import asyncio
import contextlib
from collections.abc import Iterable

from msgspec import Raw
from msgspec.msgpack import encode
from msgspec.structs import replace

from roust_protocol.bus import Bus
from roust_protocol.requests import Reply
from roust_server.leader.calls import Answer
from roust_server.leader.outgoing import Outgoing

_ROWS_AT_A_TIME = 1000
_BYTES_AT_A_TIME = 256 * 1024
_MAX_ASIDE = 256


class Sender:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._aside: asyncio.Queue[tuple[str, Answer]] = asyncio.Queue(_MAX_ASIDE)

    async def send(self, messages: Iterable[Outgoing]) -> None:
        for subject, message, reply in messages:
            if not isinstance(message, Answer):
                await self._bus.publish(subject, encode(message), reply)
            elif _is_long(message.value):
                self._put_aside(subject, message)
            elif len(value := encode(message.value)) * len(message.copies) > _BYTES_AT_A_TIME:
                self._put_aside(subject, replace(message, value=Raw(value)))
            else:
                data = _reply(message, value)
                for recipient in (subject, *message.copies):
                    await self._bus.publish(recipient, data)

    async def send_aside(self) -> None:
        while True:
            subject, answer = await self._aside.get()
            data = _reply(answer, await _encode_slowly(answer.value))
            for recipient in (subject, *answer.copies):
                await self._bus.publish(recipient, data)
                await asyncio.sleep(0)

    def _put_aside(self, subject: str, answer: Answer) -> None:
        with contextlib.suppress(asyncio.QueueFull):  # the client asks again
            self._aside.put_nowait((subject, answer))


def _is_long(value: object) -> bool:
    return isinstance(value, list) and len(value) > _ROWS_AT_A_TIME


async def _encode_slowly(value: object) -> bytes:
    if not isinstance(value, list):
        return encode(value)
    rows: list[Raw] = []
    for start in range(0, len(value), _ROWS_AT_A_TIME):
        rows += (Raw(encode(row)) for row in value[start : start + _ROWS_AT_A_TIME])
        await asyncio.sleep(0)
    return encode(rows)


def _reply(answer: Answer, value: bytes) -> bytes:
    return encode(Reply(answer.index, Raw(value), answer.failure, answer.as_of))
