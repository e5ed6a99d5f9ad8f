"""Blocking queries that are just alike share one wait and one answer, so that a crowd costs as one."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from roust_gateway.streams import Stream
from roust_gateway.turnstile import Turnstile

_Key = tuple[object, ...]


@dataclass
class _Wait:
    answer: asyncio.Task[Response]
    askers: int = 0
    is_taken: bool = False  # a stream has one reader, so the others must ask for their own


class SharedWaits:
    def __init__(self, turnstile: Turnstile) -> None:
        self._turnstile = turnstile
        self._waits: dict[_Key, _Wait] = {}

    @staticmethod
    def is_a_wait(request: Request) -> bool:
        """Clients begin at 0 or 1 to read the present, and that must be no older than their request."""
        return request.query_params.get("index") not in (None, "", "0", "1")

    async def share(
        self, request: Request, token: str, respond: Callable[[], Coroutine[None, None, Response]]
    ) -> Response:
        """The wait ends when its last asker hangs up."""
        await self._turnstile.take_turn()
        scope = request.scope
        key = (token, scope["path"], scope["query_string"], request.headers.get("x-nomad-namespace"))
        if key not in self._waits or self._waits[key].answer.done():
            self._waits[key] = _Wait(asyncio.create_task(respond()))
        wait, hang_up = self._waits[key], asyncio.create_task(_until_hung_up(request))
        wait.askers += 1
        try:
            await asyncio.wait([wait.answer, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if not wait.answer.done():
                raise ClientDisconnect
            await self._turnstile.take_turn()
            response, was_taken, wait.is_taken = wait.answer.result(), wait.is_taken, True
            return await respond() if was_taken and isinstance(response, Stream) else response
        finally:
            hang_up.cancel()
            wait.askers -= 1
            if not wait.askers:
                wait.answer.cancel()
                if self._waits.get(key) is wait:
                    del self._waits[key]


async def _until_hung_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
