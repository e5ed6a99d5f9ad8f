"""Replies that go on. The next piece is fetched only once the reader has taken the last."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

Chunks = AsyncGenerator[bytes, None]


class Stream(StreamingResponse):
    """An error in its midst cuts the connection, so that the reader cannot take a part for the whole."""

    def __init__(self, first: bytes, rest: Chunks, media_type: str) -> None:
        super().__init__(self._chunks(first), media_type=media_type)
        self.headers["X-Content-Type-Options"] = "nosniff"
        self._rest = rest

    @classmethod
    async def begin(cls, chunks: Chunks, media_type: str = "application/json") -> "Stream":
        """An error before the first chunk, which may be empty, still gets its own status."""
        return cls(await anext(chunks, b""), chunks, media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD":
            await self._rest.aclose()
        async with aclosing(self._rest):
            await super().__call__(scope, receive, send)

    async def _chunks(self, first: bytes) -> AsyncIterator[bytes]:
        yield first
        async for chunk in self._rest:
            yield chunk


async def with_heartbeats(chunks: Chunks, heartbeat: bytes, every: float) -> Chunks:
    while True:
        coming = asyncio.ensure_future(anext(chunks, None))
        try:
            while not (await asyncio.wait([coming], timeout=every))[0]:
                yield heartbeat
        finally:
            coming.cancel()
        if (chunk := coming.result()) is None:
            return
        yield chunk
