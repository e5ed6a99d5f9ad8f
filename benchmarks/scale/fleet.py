"""A dev cluster of one server and simulated nodes, and what can be seen of it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from roust import Client, Group, Job, Resources, Task
from roust_cli.dev.cluster import DevCluster
from roust_cli.dev.layout import Shape
from roust_cli.dev.members import Member, Process
from roust_protocol.views import GroupSummary

_POLL = 0.05


class Scheduler:
    def __init__(self, process: Process) -> None:
        self.process = process

    def another(self) -> "Scheduler":
        """On the same bus, where it stands by."""
        config = Path(self.process.config)
        copy = config.with_stem("standby")
        copy.write_bytes(config.read_bytes())
        return Scheduler(Process(self.process.command, str(copy)))

    def cpu_seconds(self) -> float:
        return float(sum(psutil.Process(self.process.pid).cpu_times()[:2]))

    def peak_mb(self) -> float:
        """The most that was ever resident, by the kernel's count."""
        (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        return int(kilobytes) * 1024 / 1e6

    def logged(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.process.log.read_text())

    def troubled_nodes(self) -> set[str]:
        """Those that it has ever marked down or lagging."""
        return set(self.logged(r'event="node is (?:down|lagging)" node=(\S+)'))

    async def logs(self, pattern: str, times: int = 1) -> None:
        while len(self.logged(pattern)) < times:
            await asyncio.sleep(_POLL)


class Fleet:
    def __init__(self, client: Client, scheduler: Scheduler, size: int, doomed: Member) -> None:
        self.client = client
        self.scheduler = scheduler
        self.size = size
        self.doomed = doomed  # a tenth of the nodes, in a process of their own
        self.counts: dict[str, int] = {}  # by job

    @property
    def largest(self) -> str:
        return max(self.counts, key=self.counts.__getitem__)

    async def submit(self, count: int) -> str:
        name = f"job-{len(self.counts)}"
        self.counts[name] = count
        task = Task(
            name="task", driver="raw_exec", config={"command": "run"}, resources=Resources(cpu=100, memory=64)
        )
        await self.client.run_job(Job(id=name, groups=(Group(name="group", count=count, tasks=(task,)),)))
        return name

    async def until(self, job: str, holds: Callable[[GroupSummary], bool]) -> float:
        """Returns when the job's summary first showed it."""
        async for view in self.client.watch_job(job):
            if holds(view.groups["group"]):
                break
        return time.monotonic()

    async def running(self, job: str) -> float:
        return await self.until(job, lambda group: group.running >= self.counts[job])

    async def run(self, count: int) -> str:
        await self.running(job := await self.submit(count))
        return job


@asynccontextmanager
async def fleet_of(nodes: int) -> AsyncIterator[Fleet]:
    with TemporaryDirectory(prefix="roust-") as home:
        cluster = DevCluster(Path(home))
        try:
            cluster.create(Shape(nodes=0))
            await cluster.up()
            await cluster.simulate(nodes - nodes // 10, silent=False)
            doomed = await cluster.simulate(nodes // 10, silent=False)
            _, scheduler, _ = cluster.layout.members[0].processes
            async with Client.connect(cluster.context, patience=120) as client:
                yield Fleet(client, Scheduler(scheduler), nodes, doomed)
        finally:
            cluster.down()
