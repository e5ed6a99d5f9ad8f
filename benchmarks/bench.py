"""One workload's view of one fresh cluster. Times are wall clock, as the tasks' own are."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.clusters.cluster import Cluster
from benchmarks.connections import Connections

Json = dict[str, Any]


@dataclass
class Bench:
    cluster: Cluster
    connections: Connections
    scratch: Path
    launched: float  # when the cluster was asked to start

    def job(self, name: str, count: int = 1, kind: str = "service", **group: Any) -> Json:
        """Its tasks append their start time to a file, then idle (or exit, if batch)."""
        script = f"echo $EPOCHREALTIME >> '{self.scratch / name}'" + "; exec sleep 600" * (kind == "service")
        task = {
            "Name": "t",
            "Driver": "raw_exec",
            "Config": {"command": "/bin/bash", "args": ["-c", script]},
            "Resources": {"CPU": 100, "MemoryMB": 64},
        }
        groups = [{"Name": "g", "Count": count, "Tasks": [task], **group}]
        return {"ID": name, "Type": kind, "Datacenters": ["dc1"], "TaskGroups": groups}

    async def call(self, path: str, body: Json | None = None) -> Any:
        return (await self.connections.request(self.cluster.address, path, body)).value

    async def submit(self, job: Json) -> None:
        await self.call("jobs", {"Job": job})

    async def watch(self, path: str, done: Callable[[Any], object]) -> float:
        """Follow a blocking query, and return when `done` first held."""
        index = 0
        while True:
            value, index = await self.connections.request(
                self.cluster.address, f"{path}?index={index}&wait=5s"
            )
            if done(value):
                return time.time()
            await asyncio.sleep(0.005)

    async def counted(self, name: str, state: str, count: int) -> float:
        """When the job's summary first had that many allocs in that state."""
        path = f"job/{name}/summary"
        return await self.watch(path, lambda job: job["Summary"].get("g", {}).get(state, 0) >= count)

    async def deployed(self, name: str, version: int) -> float:
        wanted = (version, "successful")
        return await self.watch(
            f"job/{name}/deployment", lambda d: d and (d["JobVersion"], d["Status"]) == wanted
        )

    async def started(self, name: str, count: int) -> float:
        """When the job's `count`th process started, by its own reading of the clock."""
        path = self.scratch / name
        while len(stamps := sorted(map(float, path.read_text().split())) if path.exists() else []) < count:
            await asyncio.sleep(0.02)
        return stamps[count - 1]

    async def fill_one_node(self, job: Json) -> Json:
        """Run all of the job on one node, and return that node."""
        target, *others = await self.call("nodes")
        for node in others:
            await self.call(f"node/{node['ID']}/eligibility", {"Eligibility": "ineligible"})
        await self.submit(job)
        await self.deployed(job["ID"], 0)
        for node in others:
            await self.call(f"node/{node['ID']}/eligibility", {"Eligibility": "eligible"})
        await asyncio.sleep(1)
        return dict(target)
