"""A child process that is started again whenever it dies, and that dies with us."""

import asyncio
import contextlib
import ctypes
import os
import signal
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable

import structlog

from roust_protocol.errors import RoustError

log = structlog.get_logger()

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_STARTING = 1.0
_LONGEST_PAUSE = 2.0
_STOP_PATIENCE = 10.0


class Child:
    def __init__(
        self,
        name: str,
        command: list[str],
        on_line: Callable[[str], None] | None = None,
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        """`prepare` runs before each start, and puts it off by raising RoustError."""
        self._name = name
        self._prepare = prepare
        self._command = command
        self._on_line = on_line
        self._process: Process | None = None
        self._minder: asyncio.Task[None] | None = None
        self._wanted = False
        self._started_at = 0.0

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    @property
    def has_settled(self) -> bool:
        """Asked to stop in the midst of starting, nats-server can panic."""
        return self.running and time.monotonic() - self._started_at > _STARTING

    def start(self) -> None:
        if not self._wanted:
            self._wanted, self._minder = True, asyncio.create_task(self._mind(), name=self._name)

    def send(self, number: signal.Signals) -> None:
        if self._process and self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    async def stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        self._wanted = False
        while self._minder and not self._minder.done():
            if not self.running:
                self._minder.cancel()
            self.send(number if self.has_settled else signal.SIGKILL)
            await asyncio.wait([self._minder], timeout=_STOP_PATIENCE)
            number = signal.SIGKILL

    async def _mind(self) -> None:
        pause = 0.0
        while True:
            self._started_at = time.monotonic()
            ending = await self._run_once()
            if not self._wanted:
                return
            ran_well = time.monotonic() - self._started_at > _LONGEST_PAUSE
            pause = 0.0 if ran_well else min(2 * pause + 0.05, _LONGEST_PAUSE)
            log.warning(f"{self._name} {ending}; trying again")
            await asyncio.sleep(pause)

    async def _run_once(self) -> str:
        try:
            self._prepare()
            process = self._process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=DEVNULL,
                stderr=PIPE if self._on_line else None,
                start_new_session=True,  # Ctrl-C is for us, who stop the children in order
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        except RoustError as error:
            return f"cannot be started ({error})"
        except OSError as error:
            return f"cannot be started ({error.strerror})"
        while self._on_line and process.stderr and (line := await _next_line(process.stderr)):
            self._on_line(line.decode(errors="replace").rstrip())
        code = await process.wait()
        return f"exited with code {code}" if code >= 0 else f"got {signal.strsignal(-code)}"


async def _next_line(stream: asyncio.StreamReader) -> bytes:
    try:
        return await stream.readline()
    except ValueError:
        return b"(a line that was too long)"
