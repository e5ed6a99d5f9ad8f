"""One command in a task. The keeper runs it, for as long as our connection to the keeper is open."""

import asyncio
import os
import socket
import termios
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import json, msgpack

from roust_agent.desk.streams import Input, Output
from roust_agent.keeper.folder import GUEST_SOCKET, socket_address
from roust_agent.keeper.messages import Enter, Exited, RunId, Started
from roust_protocol.errors import Refused
from roust_protocol.node_requests import ExecOutput, OpenExec, ResizeExec, Stream, WriteExec


class Session:
    def __init__(self, keeper: Path, run: RunId, request: OpenExec) -> None:
        """Starts the command. Raises OSError."""
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._started = False
        self._failure = ""
        self._resized = 0
        self.exit: Exited | None = None
        terminal = request.terminal
        with ExitStack() as ours, ExitStack() as theirs:
            self._keeper = ours.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            self._keeper.setblocking(False)
            with socket_address(keeper, GUEST_SOCKET) as address:
                self._keeper.connect(address)
            stdin, sources, stdio = (_terminal if terminal else _pipes)(ours, theirs)
            if terminal:
                termios.tcsetwinsize(stdin, (terminal.rows, terminal.columns))
            enter = Enter(run, request.command, terminal.kind if terminal else "")
            socket.send_fds(self._keeper, [msgpack.encode(enter)], stdio)
            self._terminal = os.dup(stdin) if terminal else None
            ours.pop_all()
        for fd in (stdin, *sources):
            os.set_blocking(fd, False)
        self._input = Input(stdin, terminal is not None, self._changed.set)
        self._output = Output(sources, self._changed.set)
        self._loop.add_reader(self._keeper.fileno(), self._hear_keeper)

    async def started(self, wait: float) -> None:
        await self._until(lambda: self._started, wait)

    async def read(self, offset: int, wait: float) -> ExecOutput:
        output = self._output
        output.acknowledge(offset)
        await self._until(lambda: output.end != offset or bool(self.exit and output.complete), wait)
        if not output.holds(offset):
            raise Refused("the session's output is no longer at that offset; it can have only one reader")
        pieces = output.peek()
        if self.exit and output.complete and offset + sum(len(data) for _, data in pieces) == output.end:
            return ExecOutput(pieces, self.exit.code, self.exit.signal)
        return ExecOutput(pieces)

    async def write(self, request: WriteExec, wait: float) -> int:
        if await self._until(lambda: self._input.has_room or not request.data, wait):
            self._input.take(request.offset, request.data, request.last)
        return self._input.taken

    def resize(self, request: ResizeExec) -> None:
        if self._terminal is not None and request.serial > self._resized:
            self._resized = request.serial
            termios.tcsetwinsize(self._terminal, (request.rows, request.columns))

    def close(self) -> None:
        self._leave_keeper()
        self._output.close()
        if self._terminal is not None:
            os.close(self._terminal)
            self._terminal = None
        self._fail("the session has been closed")

    async def _until(self, condition: Callable[[], bool], wait: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while not (self._failure or condition()):
                    self._changed.clear()
                    await self._changed.wait()
        if self._failure:
            raise Refused(self._failure)
        return condition()

    def _hear_keeper(self) -> None:
        try:
            line = self._keeper.recv(65_536)
        except BlockingIOError:
            return
        except OSError:
            line = b""
        news = json.decode(line, type=Started | Exited) if line else None
        if isinstance(news, Started):
            self._started = True
        elif news is None:
            self._fail("the node's keeper died, which ends its tasks and their commands")
        elif news.how == "unstartable":
            self._fail(f"cannot run the command: {news.error}")
        else:
            self.exit = news
            self._output.expect_no_more()
        if not isinstance(news, Started):
            self._leave_keeper()
        self._changed.set()

    def _fail(self, why: str) -> None:
        self._failure = self._failure or why
        self._changed.set()

    def _leave_keeper(self) -> None:
        self._input.close()
        if self._keeper.fileno() >= 0:
            self._loop.remove_reader(self._keeper.fileno())
            self._keeper.close()


_Ends = tuple[int, dict[int, Stream], list[int]]  # our end of stdin, our ends of the output, and theirs


def _pipes(ours: ExitStack, theirs: ExitStack) -> _Ends:
    def pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
        reading, writing = os.pipe()
        reader.callback(os.close, reading)
        writer.callback(os.close, writing)
        return reading, writing

    stdin, stdout, stderr = pipe(theirs, ours), pipe(ours, theirs), pipe(ours, theirs)
    return stdin[1], {stdout[0]: "stdout", stderr[0]: "stderr"}, [stdin[0], stdout[1], stderr[1]]


def _terminal(ours: ExitStack, theirs: ExitStack) -> _Ends:
    master, slave = os.openpty()
    ours.callback(os.close, master)
    theirs.callback(os.close, slave)
    ours.callback(os.close, copy := os.dup(master))
    return copy, {master: "stdout"}, [slave] * 3
