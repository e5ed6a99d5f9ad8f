"""Ending the tasks of a keeper that is dead, or is about to be."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from roust_agent.keeper import cgroups, journal, processes
from roust_agent.keeper.folder import keeper_pid, take_lock
from roust_agent.keeper.journal import Launch, Records
from roust_protocol.errors import RoustError

_PATIENCE_SECONDS = 20


def cut_power(folder: Path) -> None:
    """Kill the keeper and all its tasks, recording nothing: the next keeper finds that they vanished."""
    if not folder.exists():
        return
    for _ in _attempts(f"the keeper in {folder}"):
        if (lock := take_lock(folder)) is not None:
            try:
                end_orphans(journal.read(folder))
                return
            finally:
                os.close(lock)
        if pid := keeper_pid(folder):
            _kill(pid)


def end_orphans(records: Records) -> None:
    """Return once no process of these runs is left. The caller holds the folder's lock."""
    boot = processes.boot_id()
    launches = [record for record in records.values() if isinstance(record, Launch) and record.boot == boot]
    if not launches:
        return
    markers = {launch.marker for launch in launches}
    sessions = {launch.pid for launch in launches if _still_has_its_pid(launch)}
    for _ in _attempts("a task of the previous keeper"):
        busy_cgroups = [launch.cgroup for launch in launches if not cgroups.destroy(launch.cgroup)]
        survivors = False
        for process in processes.everyone():
            if not process.dead and (
                process.session in sessions or processes.marker_of(process.pid) in markers
            ):
                _kill(process.pid)
                survivors = True
        if not survivors and not busy_cgroups:
            return


def _still_has_its_pid(launch: Launch) -> bool:
    process = processes.inspect(launch.pid) if launch.pid else None
    return process is not None and process.start_ticks == launch.start_ticks


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)


def _attempts(victim: str) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.002)
    raise RoustError(
        f"{victim} has outlived SIGKILL by {_PATIENCE_SECONDS} s; "
        "look for a process that is stuck in I/O or belongs to another user"
    )
