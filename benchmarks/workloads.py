"""The workloads. Each returns its figures by name; for every figure, less is better."""

import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from benchmarks.bench import Bench
from roust import Migrate, Update

Figures = dict[str, float]


async def start_one(bench: Bench) -> Figures:
    started, running = [], []
    for name in (f"one-{number}" for number in range(20)):
        await asyncio.sleep(random.uniform(0.3, 0.7))  # stay out of step with periodic timers
        began = time.time()
        await bench.client.run_job(bench.job(name))
        running.append(await bench.until(name, lambda group: group.running == 1) - began)
        started.append(await bench.started(name, 1) - began)
    return {
        "one task started (ms)": statistics.median(started) * 1000,
        "one task reported running (ms)": statistics.median(running) * 1000,
    }


async def start_many(bench: Bench) -> Figures:
    await asyncio.sleep(2)
    idle, began = bench.memory_mb("node"), time.time()
    await bench.client.run_job(bench.job("many", 100))
    await bench.until("many", lambda group: group.running == 100)
    started = await bench.started("many", 100)
    await asyncio.sleep(2)
    return {
        "100 tasks started (s)": started - began,
        "memory of 3 nodes with them (MB)": bench.memory_mb("node"),
        "memory of 3 idle nodes (MB)": idle,
    }


async def batch(bench: Bench) -> Figures:
    began = time.time()
    await bench.client.run_job(bench.job("batch", 200, "batch"))
    return {"200 batch tasks done (s)": await bench.until("batch", lambda g: g.complete == 200) - began}


async def place_big(bench: Bench) -> Figures:
    nodes, began = len(await bench.client.nodes()), time.time()
    await asyncio.gather(*(bench.client.run_job(bench.job(f"j{number}", 1000)) for number in range(10)))
    return {
        f"10,000 placements on {nodes:,} nodes (s)": await bench.until_placed(10_000) - began,
        f"memory of the server, {nodes:,} nodes (MB)": bench.memory_mb("server"),
    }


async def place_small(bench: Bench) -> Figures:
    jobs = iter([bench.job(f"j{number}") for number in range(2000)])

    async def submit() -> None:
        for job in jobs:
            await bench.client.run_job(job)

    began = time.time()
    await asyncio.gather(*(submit() for _ in range(32)))
    return {"2,000 small jobs placed (s)": await bench.until_placed(2000) - began}


async def rollout(bench: Bench) -> Figures:
    pace = Update(max_parallel=2, min_healthy_time=0)
    await bench.client.run_job(bench.job("roll", 20, update=pace))
    await bench.until("roll", lambda group: group.healthy == 20)
    await asyncio.sleep(1)
    began = time.time()
    await bench.client.run_job(bench.job("roll", 20, version=2, update=pace))
    return {"20 updated, 2 at a time (s)": await bench.until("roll", lambda g: g.healthy == 20) - began}


async def drain(bench: Bench) -> Figures:
    pace = {"migrate": Migrate(max_parallel=5, min_healthy_time=0), "update": Update(min_healthy_time=0)}
    await bench.fill_first_node(bench.job("drain", 20, **pace))
    began = time.time()
    await bench.client.drain_node("node-1")
    return {"20 drained and replaced, 5 at a time (s)": await bench.started("drain", 40) - began}


async def node_loss(bench: Bench) -> Figures:
    await bench.fill_first_node(bench.job("loss", 5, update=Update(min_healthy_time=0)))
    began = time.time()
    bench.cluster.member("node-1").kill()
    return {"a dead node's work replaced (s)": await bench.started("loss", 10) - began}


class Workload(NamedTuple):
    run: Callable[[Bench], Awaitable[Figures]]
    nodes: int = 3
    simulated: int = 0


WORKLOADS = {
    "start_one": Workload(start_one, nodes=1),
    "start_many": Workload(start_many),
    "batch": Workload(batch),
    "place_big": Workload(place_big, nodes=0, simulated=1000),
    "place_big_10k": Workload(place_big, nodes=0, simulated=10_000),
    "place_small": Workload(place_small, nodes=0, simulated=1000),
    "rollout": Workload(rollout),
    "drain": Workload(drain),
    "node_loss": Workload(node_loss),
}
