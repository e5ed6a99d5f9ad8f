"""A command that runs in a task, as its client holds it."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Coroutine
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
        self._read = self._written = 0
        self._exit_code: int | None = None
        self._unsent = bytearray()
        self._stdin_closed = False
        self._writing = asyncio.Lock()
        self._serials = count(1)
        self._helpers: list[asyncio.Task[None]] = []
        self._failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self._ask(asks.KeepExec(*self._address), object)
            self._in_background(self._remind())
            yield
        finally:
            for helper in self._helpers:
                helper.cancel()
            with suppress(RoustError, TimeoutError):
                async with asyncio.timeout(_FAREWELL):
                    await self._ask(asks.CloseExec(*self._address), object)

    async def write(self, data: bytes) -> None:
        """Returns once the node has it. What the command will never read is dropped."""
        await self._send(data, last=False)

    async def close_stdin(self) -> None:
        await self._send(b"", last=True)

    def feed(self, source: AsyncIterable[bytes]) -> None:
        """Write all of it in the background, then close stdin. If that fails, `output` raises the error."""
        self._in_background(self._copy(source))

    async def resize(self, rows: int, columns: int) -> None:
        await self._ask(asks.ResizeExec(*self._address, next(self._serials), rows, columns), object)

    async def output(self) -> AsyncIterator[tuple[Stream, bytes]]:
        """Until the command ends. With a terminal, all of it comes as stdout."""
        while self._exit_code is None:
            output = await self._next_output()
            self._read += sum(len(data) for _, data in output.pieces)
            self._exit_code = output.exit_code
            for piece in output.pieces:
                yield piece

    async def wait(self) -> int:
        """Its exit code. Output that is still unread is dropped."""
        async for _ in self.output():
            pass
        assert self._exit_code is not None
        return self._exit_code

    async def _next_output(self) -> asks.ExecOutput:
        request = asks.ReadExec(*self._address, self._read)
        reading = asyncio.create_task(self._ask(request, asks.ExecOutput, LONG_POLL))
        try:
            await asyncio.wait((reading, self._failure), return_when=asyncio.FIRST_COMPLETED)
            if not reading.done():
                raise self._failure.result()
            return reading.result()
        finally:
            reading.cancel()

    async def _send(self, data: bytes, last: bool) -> None:
        async with self._writing:
            if data and self._stdin_closed:
                raise ValueError("the command's stdin has been closed")
            self._unsent += data  # which may hold the rest of a write that was cancelled
            while self._unsent:
                request = asks.WriteExec(*self._address, self._written, bytes(self._unsent[:MAX_CHUNK]))
                taken = await self._ask(request, int, LONG_POLL)
                del self._unsent[: taken - self._written]
                self._written = taken
            if last:
                await self._ask(asks.WriteExec(*self._address, self._written, last=True), int)
                self._stdin_closed = True

    async def _copy(self, source: AsyncIterable[bytes]) -> None:
        async for data in source:
            await self.write(data)
        await self.close_stdin()

    async def _remind(self) -> None:
        while True:
            await asyncio.sleep(self._lease / _REMINDERS_PER_LEASE)
            await self._ask(asks.KeepExec(*self._address), object)

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._helpers.append(asyncio.create_task(work))
        self._helpers[-1].add_done_callback(self._note_failure)

    def _note_failure(self, helper: asyncio.Task[None]) -> None:
        error = None if helper.cancelled() else helper.exception()
        if isinstance(error, Exception) and not self._failure.done():
            self._failure.set_result(error)
