"""Starting a run so that it can always be found again: by the reaper, or by the next keeper."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from roust_agent.keeper import processes
from roust_agent.keeper.journal import Journal, Launch
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.messages import Forget, RunId, Start, Started
from roust_agent.keeper.reaper import Reaper
from roust_agent.keeper.run import Run
from roust_agent.keeper.spawn import Spawner


class Launcher:
    def __init__(self, loop: Loop, journal: Journal, on_gone: Callable[[Run], None]) -> None:
        self._loop = loop
        self._journal = journal
        self._boot = processes.boot_id()
        self._spawner = Spawner()
        self._reaper = Reaper(loop, on_gone)

    def launch(
        self,
        start: Start,
        on_started: Callable[[Started], None],
        beneath: str | None,
        stdio: Sequence[int] = (),
    ) -> Run:
        """In a new cgroup beneath the one given. Raises OSError or ValueError."""
        marker = processes.new_marker()
        launch = Launch(start.run, time.time(), self._boot, marker, beneath and f"{beneath}/roust-{marker:x}")
        self._journal.append(launch)
        _check(start)
        if not self._journal.intact:  # a successor could not find the task
            raise OSError("the keeper cannot write its journal")
        child = self._spawner.spawn(start, launch, stdio)
        if process := processes.inspect(child.pid):
            self._journal.append(replace(launch, pid=child.pid, start_ticks=process.start_ticks))
        run = Run(self._loop, launch, child, start, on_started)
        self._reaper.add(run)
        return run

    def forget(self, run: RunId) -> None:
        self._journal.append(Forget(run))


def _check(start: Start) -> None:
    if not start.argv:
        raise ValueError("there is no command")
    if start.logs and min(start.logs.max_files, start.logs.max_bytes) < 1:
        raise ValueError("logs need room for at least one file of one byte")
