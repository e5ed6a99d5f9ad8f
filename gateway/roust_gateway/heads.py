"""uvicorn reads a request's head for as long as it goes on, and that is before any token is checked."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD = 64 * 1024
HEAD_PATIENCE = 30.0


class BoundedHeads(HttpToolsProtocol):
    _head_size: int | None = 0  # None within a body
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        was_in_head = self._head_size is not None
        if self._head_size is not None:
            self._head_size += len(data)
        super().data_received(data)
        if was_in_head and (self._head_size or 0) > MAX_HEAD:
            self.send_400_response(f"the request's address and headers are over {MAX_HEAD // 1024} KB")
        elif self._head_size is not None and self._head_size > 0:
            self._expect_head()

    def on_headers_complete(self) -> None:
        self._head_size = None
        self._stop_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_size = 0
        super().on_message_complete()

    def _expect_head(self) -> None:
        self._timer = self._timer or self.loop.call_later(HEAD_PATIENCE, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
