"""What the node and its tasks use, from two looks at /proc. Nothing is measured until someone asks."""

import asyncio
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from roust_agent.keeper import processes
from roust_agent.keeper.messages import RunId
from roust_protocol.node_requests import AllocUsage, CoreUsage, NodeUsage, Space, TaskUsage

_SHORTEST = 0.2  # between two looks; the kernel counts in ticks of 10 ms
_FRESH = 1.0  # so that a listing of many allocs costs one measurement
_LONGEST = 10.0
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")


class _Look(NamedTuple):
    at: float
    cores: dict[str, list[int]]  # the columns of /proc/stat
    runs: dict[RunId, list[processes.Process]]


class Meter:
    def __init__(self, pids: Mapping[RunId, int], allocs: Path, core_mhz: float) -> None:
        self._pids = pids
        self._allocs = allocs
        self._core_mhz = core_mhz
        self._looking = asyncio.Lock()
        self._earlier = self._later = _Look(-_LONGEST, {}, {})

    async def of_alloc(self, alloc: str) -> AllocUsage:
        runs = [run for run in self._pids if run.alloc == alloc]
        earlier, later = await self._looks(runs)
        usages = {run.task: self._of_run(run, earlier, later) for run in runs if run in later.runs}
        return AllocUsage(time.time(), usages)

    async def of_node(self) -> NodeUsage:
        earlier, later = await self._looks([])
        cores = [_core(name, earlier.cores.get(name, now), now) for name, now in later.cores.items()]
        mhz = sum(core.user_percent + core.system_percent for core in cores) / 100 * self._core_mhz
        disk = await asyncio.to_thread(os.statvfs, self._allocs)
        blocks = disk.f_blocks, disk.f_blocks - disk.f_bfree, disk.f_bfree, disk.f_bavail
        space = Space(*(count * disk.f_frsize for count in blocks))
        inodes = 100 * (disk.f_files - disk.f_ffree) / (disk.f_files or 1)
        return NodeUsage(
            time.time(), time.clock_gettime(time.CLOCK_BOOTTIME), cores, mhz, _memory(), space, inodes
        )

    async def _looks(self, runs: list[RunId]) -> tuple[_Look, _Look]:
        async with self._looking:
            age = time.monotonic() - self._later.at
            if age > _FRESH or any(run not in self._later.runs for run in runs):
                earlier = self._later if age < _LONGEST else await asyncio.to_thread(_look, dict(self._pids))
                await asyncio.sleep(earlier.at + _SHORTEST - time.monotonic())
                self._earlier, self._later = earlier, await asyncio.to_thread(_look, dict(self._pids))
            return self._earlier, self._later

    def _of_run(self, run: RunId, earlier: _Look, later: _Look) -> TaskUsage:
        before, now = earlier.runs.get(run, []), later.runs[run]
        tick = 100 / _TICKS_PER_SECOND / (later.at - earlier.at)  # in percent
        user = max(0, sum(p.user_ticks for p in now) - sum(p.user_ticks for p in before)) * tick
        system = max(0, sum(p.system_ticks for p in now) - sum(p.system_ticks for p in before)) * tick
        memory = sum(process.resident_pages for process in now) * _PAGE
        return TaskUsage(user, system, (user + system) / 100 * self._core_mhz, memory, len(now))


def _look(pids: dict[RunId, int]) -> _Look:
    """A task's processes are found as the keeper finds them without cgroups: by session or marker."""
    runs: dict[RunId, list[processes.Process]] = {run: [] for run in pids}
    by_session = {pid: run for run, pid in pids.items()}
    by_marker = {processes.marker_of(pid) or -1: run for run, pid in pids.items()}
    by_marker.pop(processes.marker_of(os.getpid()) or -1, None)  # under a finite limit, all have the same
    for process in processes.everyone() if pids else ():
        if run := by_session.get(process.session) or by_marker.get(processes.marker_of(process.pid) or 0):
            runs[run].append(process)
    lines = (
        line.split() for line in Path("/proc/stat").read_text().splitlines()[1:] if line.startswith("cpu")
    )
    return _Look(time.monotonic(), {name: list(map(int, ticks[:8])) for name, *ticks in lines}, runs)


def _core(name: str, before: list[int], now: list[int]) -> CoreUsage:
    spent = [max(0, b - a) for a, b in zip(before, now, strict=True)]
    user, nice, system, idle, waiting, hard, soft, _ = (100 * ticks / (sum(spent) or 1) for ticks in spent)
    return CoreUsage(name, user + nice, system + hard + soft, idle + waiting)


def _memory() -> Space:
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    sizes = {name: int(kilobytes) * 1024 for name, kilobytes, *_ in lines}
    total, available = sizes["MemTotal:"], sizes["MemAvailable:"]
    return Space(total, total - available, sizes["MemFree:"], available)
