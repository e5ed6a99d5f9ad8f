"""A command that runs in a task, as its client holds it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import NamedTuple, Protocol, TypeVar

from roust.caller import LONG_POLL
from roust_protocol import node_requests as asks
from roust_protocol.errors import RoustError
from roust_protocol.node_requests import MAX_CHUNK, Stream

T = TypeVar("T")

_REMINDERS_PER_LEASE = 10
_FAREWELL = 2.0  # seconds to spend on closing; the lease ends the session anyway


class _Ask(Protocol):
    async def __call__(self, request: asks.NodeRequest, kind: type[T], wait: float = 0.0) -> T: ...


class ExecResult(NamedTuple):
    exit_code: int  # 128 + N, if signal N ended it
    stdout: bytes
    stderr: bytes


class ExecSession:
    """The command waits while its output goes unread, so write and read at the same time."""

    def __init__(self, ask: _Ask, namespace: str, opened: asks.ExecOpened) -> None:
        self._ask = ask
        self._address = namespace, opened.alloc, opened.session
        self._lease = opened.lease
        self._read = 0
        self._exit_code: int | None = None
        self._unsent = bytearray()
        self._stdin_closed = False
        self._more_to_send, self._some_sent = asyncio.Event(), asyncio.Event()
        self._serials = count(1)
        self._helpers: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self._ask(asks.KeepExec(*self._address), object)
            self._helpers = [asyncio.create_task(self._remind()), asyncio.create_task(self._send())]
            yield
        finally:
            for helper in self._helpers:
                helper.cancel()
            await asyncio.gather(*self._helpers, return_exceptions=True)
            self._helpers = []
            with suppress(RoustError, TimeoutError):
                async with asyncio.timeout(_FAREWELL):
                    await self._ask(asks.CloseExec(*self._address), object)

    async def write(self, data: bytes) -> None:
        """Queues all of it, then waits while much is queued. What the command will never read is dropped."""
        self._queue(data)
        while len(self._unsent) > 2 * MAX_CHUNK:
            self._some_sent.clear()
            await self._unless_failed(self._some_sent.wait())

    def close_stdin(self, last: bytes = b"") -> None:
        """After what has been written, and then these last bytes."""
        self._queue(last)
        self._stdin_closed = True

    async def resize(self, rows: int, columns: int) -> None:
        await self._ask(asks.ResizeExec(*self._address, next(self._serials), rows, columns), object)

    async def output(self) -> AsyncIterator[tuple[Stream, bytes]]:
        """Until the command ends. With a terminal, all of it comes as stdout."""
        while self._exit_code is None:
            request = asks.ReadExec(*self._address, self._read)
            output = await self._unless_failed(self._ask(request, asks.ExecOutput, LONG_POLL))
            for piece in output.pieces:
                self._read += len(piece[1])
                yield piece
            self._exit_code = output.exit_code

    async def wait(self) -> int:
        """Its exit code. Output that is still unread is dropped."""
        async for _ in self.output():
            pass
        assert self._exit_code is not None
        return self._exit_code

    def _queue(self, data: bytes) -> None:
        if data and self._stdin_closed:
            raise ValueError("the command's stdin has been closed")
        self._unsent += data
        self._more_to_send.set()

    async def _unless_failed(self, work: Coroutine[None, None, T]) -> T:
        """A helper ends only by failing."""
        working = asyncio.create_task(work)
        try:
            done, _ = await asyncio.wait((working, *self._helpers), return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                done.pop().result()
            return working.result()
        finally:
            working.cancel()

    async def _send(self) -> None:
        sent = 0
        while True:
            await self._more_to_send.wait()
            self._more_to_send.clear()
            while self._unsent:
                request = asks.WriteExec(*self._address, sent, bytes(self._unsent[:MAX_CHUNK]))
                taken = await self._ask(request, int, LONG_POLL)
                del self._unsent[: taken - sent]
                sent = taken
                self._some_sent.set()
            if self._stdin_closed:
                await self._ask(asks.WriteExec(*self._address, sent, last=True), int)

    async def _remind(self) -> None:
        while True:
            await asyncio.sleep(self._lease / _REMINDERS_PER_LEASE)
            await self._ask(asks.KeepExec(*self._address), object)
