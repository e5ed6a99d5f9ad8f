"""One workload's view of one fresh dev cluster. Times are wall clock, as the tasks' own are."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from roust import Client, Group, Job, Resources, Task
from roust_cli.dev.cluster import DevCluster
from roust_cli.dev.layout import Shape
from roust_protocol.views import GroupSummary

_OVERSTATED = 100_000  # MHz and MB, so that a small machine never blocks a placement


@dataclass
class Bench:
    cluster: DevCluster
    client: Client
    scratch: Path

    def job(
        self,
        name: str,
        count: int = 1,
        kind: Literal["service", "batch"] = "service",
        version: int = 0,
        **group: Any,
    ) -> Job:
        """Its tasks append their start time to a file, then idle (or exit, if batch)."""
        script = f"echo $EPOCHREALTIME >> '{self.scratch / name}'" + "; exec sleep 600" * (kind == "service")
        task = Task(
            name="t",
            driver="raw_exec",
            config={"command": "/bin/bash", "args": ["-c", script]},
            env={"VERSION": str(version)} if version else {},
            resources=Resources(cpu=100, memory=64),
        )
        return Job(id=name, type=kind, groups=(Group(name="g", count=count, tasks=(task,), **group),))

    async def until(self, name: str, done: Callable[[GroupSummary], bool]) -> float:
        async for view in self.client.watch_job(name):
            if done(view.groups["g"]):
                break
        return time.time()

    async def until_placed(self, count: int) -> float:
        async for jobs in self.client.watch_jobs():
            if sum(view.groups["g"].pending + view.groups["g"].running for view in jobs) >= count:
                break
        return time.time()

    async def started(self, name: str, count: int) -> float:
        """When the job's `count`th process started, by its own reading of the clock."""
        path = self.scratch / name
        while len(stamps := sorted(map(float, path.read_text().split())) if path.exists() else []) < count:
            await asyncio.sleep(0.02)
        return stamps[count - 1]

    async def fill_first_node(self, job: Job) -> None:
        others = [view.node.name for view in await self.client.nodes() if view.node.name != "node-1"]
        for node in others:
            await self.client.set_eligibility(node, False)
        await self.client.run_job(job)
        await self.until(job.id, lambda group: group.healthy == group.desired)
        for node in others:
            await self.client.set_eligibility(node, True)
        await asyncio.sleep(1)

    def memory_mb(self, role: str) -> float:
        """The proportional set size of the role's processes, without the tasks."""
        pids = [pid for member in self.cluster.layout.members if member.role == role for pid in member.pids]
        return sum(psutil.Process(pid).memory_full_info().pss for pid in pids) / 2**20


@asynccontextmanager
async def fresh_cluster(nodes: int, simulated: int) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="roust-bench-") as folder:
        cluster = DevCluster(Path(folder))
        cluster.create(Shape(nodes, node_cpu=_OVERSTATED, node_memory=_OVERSTATED))
        try:
            await cluster.up()
            if simulated:
                await cluster.simulate(simulated, silent=True)
            async with Client.connect(cluster.context) as client:
                yield Bench(cluster, client, Path(folder))
        finally:
            cluster.down()
