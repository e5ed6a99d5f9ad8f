"""Collecting the processes that end, and killing what they leave behind."""

import ctypes
import os
import signal
from collections.abc import Callable
from contextlib import suppress

from roust_agent.keeper import cgroups, processes
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.run import Run

_PR_SET_CHILD_SUBREAPER = 36
_RECHECK_SECONDS = 0.05


class Reaper:
    """This process adopts every orphan of its tasks, so all that a run leaves is among its children."""

    def __init__(self, loop: Loop, on_gone: Callable[[Run], None]) -> None:
        self._loop = loop
        self._on_gone = on_gone
        self._running: dict[int, Run] = {}
        self._ending: list[Run] = []  # the main process is reaped, but there may be others
        self._recheck_due = False
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
        self._wakeups, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        loop.watch(self._wakeups, self._reap)

    def add(self, run: Run) -> None:
        self._running[run.started.pid] = run

    def _reap(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wakeups, 65_536)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if run := self._running.pop(pid, None):
                    run.on_reaped(status)
                    self._ending.append(run)
        if self._ending:
            self._sweep()

    def _sweep(self) -> None:
        survived = self._kill_strays()
        ending, self._ending = self._ending, []
        for run in ending:
            if cgroups.destroy(run.launch.cgroup) and run not in survived and not run.guests:
                self._on_gone(run)
            else:
                self._ending.append(run)
        if self._ending and not self._recheck_due:  # a cgroup can empty without a SIGCHLD
            self._recheck_due = True
            self._loop.call_later(_RECHECK_SECONDS, self._recheck)

    def _recheck(self) -> None:
        self._recheck_due = False
        self._reap()

    def _kill_strays(self) -> set[Run]:
        """Return the ending runs that had any. Each death hands us the next generation, and another sweep."""
        by_marker: dict[int | None, Run] = {run.launch.marker: run for run in self._ending}
        by_session = {run.started.pid: run for run in self._ending}
        owners = set()
        for stray in filter(None, map(processes.inspect, processes.children() - self._running.keys())):
            if owner := by_marker.get(processes.marker_of(stray.pid)) or by_session.get(stray.session):
                owners.add(owner)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(stray.group, signal.SIGKILL)  # a whole group cannot fork its way out
        return owners
