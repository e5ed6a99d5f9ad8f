"""One run, from its fork until its exit can be told."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import json

from roust_agent.keeper import cgroups, processes
from roust_agent.keeper.diagnostics import warn
from roust_agent.keeper.journal import Launch
from roust_agent.keeper.logs import Output, RotatingLog
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.messages import Exited, Start, Started, Stop
from roust_agent.keeper.spawn import Child


class Run:
    def __init__(
        self,
        loop: Loop,
        launch: Launch,
        child: Child,
        start: Start,
        on_started: Callable[[Started], None],
    ) -> None:
        self.launch = launch
        self.started = Started(launch.run, child.pid, launch.at)
        self.guests: set[Run] = set()  # they end with it
        self._surroundings = json.encode((start.env, start.cwd, start.cores))  # a third of the size so
        self._loop = loop
        self._on_started = on_started
        self._outputs = [
            Output(loop, fd, RotatingLog(start.logs, name))
            for name, fd in child.outputs.items()
            if start.logs
        ]
        self._failure_pipe: int | None = child.failure
        self._failure = ""
        self._stopping = False
        self._cut_short = False
        self._exit: Exited | None = None
        loop.watch(child.failure, self._check_exec)

    @property
    def has_exited(self) -> bool:
        return self._exit is not None

    @property
    def surroundings(self) -> tuple[dict[str, str], str, tuple[int, ...]]:
        """The environment, the working folder and the cores that it started with."""
        return json.decode(self._surroundings, type=tuple[dict[str, str], str, tuple[int, ...]])

    def send_signal(self, number: int) -> None:
        if self._exit is None:  # until it is reaped, the pid cannot be anyone else's
            try:
                os.kill(self.started.pid, number)
            except (OSError, OverflowError) as error:
                warn("cannot signal a task", run=self.launch.run, signal=number, error=error)

    def stop(self, stop: Stop) -> None:
        if self._stopping or self._exit:
            return
        self._stopping = True
        process = processes.inspect(self.started.pid)
        self._cut_short = not (process and process.exiting)
        self.send_signal(stop.signal)
        self._loop.call_later(stop.timeout, self.kill)

    def on_reaped(self, wait_status: int) -> None:
        """The main process has ended. Its descendants may not have."""
        self._check_exec()
        code = os.waitstatus_to_exitcode(wait_status)
        self._exit = Exited(
            self.launch.run,
            time.time(),
            how="stopped" if self._cut_short else "exited",
            code=code if code >= 0 else 128 - code,
            signal=max(-code, 0),
            started_at=self.launch.at,
        )
        for guest in self.guests:
            guest.kill()

    def finish(self) -> Exited:
        """Call this once no process of the run is left."""
        assert self._exit
        for output in self._outputs:
            output.finish()
        if self._failure:
            return Exited(self.launch.run, self._exit.at, "unstartable", error=self._failure)
        return self._exit

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        cgroups.destroy(self.launch.cgroup)  # this reaches even a task that has become another user

    def _check_exec(self) -> None:
        if self._failure_pipe is None:
            return
        with suppress(BlockingIOError):
            self._failure = os.read(self._failure_pipe, 4096).decode(errors="replace")
            self._loop.unwatch(self._failure_pipe)
            os.close(self._failure_pipe)
            self._failure_pipe = None
            if not self._failure:
                self._on_started(self.started)
