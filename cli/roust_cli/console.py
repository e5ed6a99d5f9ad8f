"""Joining our standard streams, and our terminal, to a command in a task."""

import asyncio
import os
import re
import select
import shutil
import signal
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from roust.exec_session import ExecSession
from roust_cli.logs import write_out
from roust_protocol.node_requests import MAX_CHUNK, Terminal


class Escapes:
    """As in ssh: at the start of a line, the character and "." leave, and two of it stand for one."""

    def __init__(self, character: bytes) -> None:
        self._character = character
        self._at_line_start, self._held = True, False

    def filter(self, typed: bytes) -> bytes | None:
        """What to pass on, or None to leave."""
        passed = bytearray()
        for key in (typed[at : at + 1] for at in range(len(typed))):
            if self._held and key == b".":
                return None
            if self._held and key != self._character:
                passed += self._character
            self._held = self._at_line_start and key == self._character
            self._at_line_start = key in b"\r\n"
            if not self._held:
                passed += key
        return bytes(passed)


def own_terminal() -> Terminal:
    kind = os.environ.get("TERM", "")
    return Terminal(*_size(), *([kind] if re.fullmatch(r"[\w.+-]{1,64}", kind) else []))


async def attach(session: ExecSession, *, stdin: bool, raw: bool, escape: bytes) -> int:
    """Returns the exit code: the command's, or that of the signal or escape that made us leave."""
    loop, left = asyncio.get_running_loop(), asyncio.Queue[int]()
    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, left.put_nowait, 128 + number)
    ways = [asyncio.create_task(_show_output(session)), asyncio.create_task(left.get())]
    with ExitStack() as stack:
        if raw:
            stack.enter_context(_raw_terminal())
            ways.append(asyncio.create_task(_pass_sizes(session)))
        if stdin:
            escapes = Escapes(escape) if raw and escape else None
            arguments = loop, session, escapes, lambda: left.put_nowait(128 + signal.SIGINT)
            threading.Thread(target=_pass_input, args=arguments, daemon=True).start()
        else:
            session.close_stdin()
        for way in ways:
            stack.callback(way.cancel)
        return (await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED))[0].pop().result()


async def _show_output(session: ExecSession) -> int:
    """In a thread, since the session would lapse if a full pipe held up the loop."""
    async for stream, data in session.output():
        await asyncio.to_thread(write_out, stream, data)
    return await session.wait()


def _pass_input(
    loop: asyncio.AbstractEventLoop, session: ExecSession, escapes: Escapes | None, leave: Callable[[], None]
) -> None:
    """In a thread, since the loop cannot watch a plain file."""
    with suppress(RuntimeError):  # the loop has closed
        with suppress(OSError):
            while select.select([0], [], []) and (typed := os.read(0, MAX_CHUNK)):
                if (data := escapes.filter(typed) if escapes else typed) is None:
                    loop.call_soon_threadsafe(leave)
                    return
                _write_from_thread(loop, session, data)
        loop.call_soon_threadsafe(session.close_stdin)


def _write_from_thread(loop: asyncio.AbstractEventLoop, session: ExecSession, data: bytes) -> None:
    """If the session fails this never returns, and the reader of the output says why."""
    written = threading.Event()

    def note(writing: asyncio.Task[None]) -> None:
        if not writing.cancelled() and writing.exception() is None:
            written.set()

    loop.call_soon_threadsafe(lambda: loop.create_task(session.write(data)).add_done_callback(note))
    written.wait()


async def _pass_sizes(session: ExecSession) -> int:
    resized = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, resized.set)
    while True:
        await resized.wait()
        resized.clear()
        await session.resize(*_size())


def _size() -> tuple[int, int]:
    with suppress(termios.error):
        if all(size := termios.tcgetwinsize(0)):
            return size
    columns, rows = shutil.get_terminal_size()
    return rows, columns


@contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)  # the default would discard what has been typed ahead
    try:
        yield
    finally:
        with suppress(termios.error):  # it has hung up
            termios.tcsetattr(0, termios.TCSADRAIN, before)
