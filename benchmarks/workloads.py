"""The workloads. Each returns its figures by name; for every figure, less is better."""

import asyncio
import contextlib
import random
import statistics
import subprocess
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

import psutil

from benchmarks.bench import Bench, Json
from benchmarks.clusters.cluster import Shape, program
from benchmarks.connections import Refused
from benchmarks.crowd import crowd

Figures = dict[str, float]

_PLACING_BUDGET = 35  # seconds, after which the rate so far is reported
_HEALTHY_AT_ONCE = {"MinHealthyTime": 0, "HealthCheck": "task_states"}


def _memory_mb(pids: list[int]) -> float:
    return float(sum(psutil.Process(pid).memory_full_info().pss for pid in pids)) / 2**20


def _cpu_seconds(pids: list[int]) -> float:
    return float(sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids))


def _placed(jobs: list[Json]) -> int:
    groups = (group for job in jobs for group in job["JobSummary"]["Summary"].values())
    return sum(group["Starting"] + group["Running"] for group in groups)


async def start_one(bench: Bench) -> Figures:
    started, running = [], []
    for name in (f"one-{number}" for number in range(20)):
        await asyncio.sleep(random.uniform(0.3, 0.7))  # stay out of step with periodic timers
        began = time.time()
        await bench.submit(bench.job(name))
        running.append(await bench.counted(name, "Running", 1) - began)
        started.append(await bench.started(name, 1) - began)
    return {
        "one task started (ms)": statistics.median(started) * 1000,
        "one task reported running (ms)": statistics.median(running) * 1000,
    }


async def start_many(bench: Bench) -> Figures:
    await asyncio.sleep(2)
    idle_server, idle_nodes = _memory_mb(bench.cluster.server_pids()), _memory_mb(bench.cluster.node_pids())
    began = time.time()
    await bench.submit(bench.job("many", 100))
    await bench.counted("many", "Running", 100)
    started = await bench.started("many", 100)
    await asyncio.sleep(2)
    used = _cpu_seconds(nodes := bench.cluster.node_pids())
    await asyncio.sleep(10)
    return {
        "100 tasks started (s)": started - began,
        "CPU of 3 nodes with them (% of a core)": (_cpu_seconds(nodes) - used) * 10,
        "memory of 3 nodes with them (MB)": _memory_mb(nodes),
        "memory of 3 idle nodes (MB)": idle_nodes,
        "memory of an idle server (MB)": idle_server,
    }


async def batch(bench: Bench) -> Figures:
    began = time.time()
    await bench.submit(bench.job("batch", 200, "batch"))
    return {"200 batch tasks done (s)": await bench.counted("batch", "Complete", 200) - began}


async def place_big(bench: Bench, **group: Any) -> Figures:
    count, began, last_placed = 0, time.time(), 0.0

    def all_placed(jobs: list[Json]) -> bool:
        nonlocal count, last_placed
        if (placed := _placed(jobs)) > count:
            count, last_placed = placed, time.time()
        return count >= 10_000

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PLACING_BUDGET):
            await asyncio.gather(*(bench.submit(bench.job(f"j{n}", 1000, **group)) for n in range(10)))
            await bench.watch("jobs", all_placed)
    if not count:
        raise TimeoutError(f"nothing was placed in {_PLACING_BUDGET} s")
    return {
        "each 1,000 of 10,000 placements (ms)": (last_placed - began) / count * 1e6,
        "memory of the server (MB)": _memory_mb(bench.cluster.server_pids()),
    }


async def place_small(bench: Bench, **group: Any) -> Figures:
    jobs = iter([bench.job(f"j{number}", **group) for number in range(2000)])

    async def submit() -> None:
        for job in jobs:
            await bench.submit(job)

    began = time.time()
    await asyncio.gather(*(submit() for _ in range(32)))
    await bench.counted("j1999", "Starting", 1)  # listing every job is costly, so it comes last
    return {
        "2,000 small jobs placed (s)": await bench.watch("jobs", lambda jobs: _placed(jobs) >= 2000) - began,
        "memory of the server (MB)": _memory_mb(bench.cluster.server_pids()),
    }


async def rollout(bench: Bench) -> Figures:
    job = bench.job("roll", 20, Update={"MaxParallel": 2} | _HEALTHY_AT_ONCE)
    await bench.submit(job)
    await bench.deployed("roll", 0)
    await asyncio.sleep(1)
    job["TaskGroups"][0]["Tasks"][0]["Env"] = {"VERSION": "2"}
    began = time.time()
    await bench.submit(job)
    done = await bench.deployed("roll", 1)
    return {"20 updated, 2 at a time (s)": max(done, await bench.started("roll", 40)) - began}


async def drain(bench: Bench) -> Figures:
    pace = {"MaxParallel": 5} | _HEALTHY_AT_ONCE
    node = await bench.fill_one_node(bench.job("drain", 20, Migrate=pace, Update=pace))
    began = time.time()
    await bench.call(f"node/{node['ID']}/drain", {"DrainSpec": {"Deadline": 3600 * 10**9}})
    drained = await bench.watch(f"node/{node['ID']}", lambda node: not node["DrainStrategy"])
    return {
        "20 drained and replaced, 5 at a time (s)": max(drained, await bench.started("drain", 40)) - began
    }


async def node_loss(bench: Bench) -> Figures:
    node = await bench.fill_one_node(bench.job("loss", 5, Update=_HEALTHY_AT_ONCE))
    bench.cluster.kill_node(node["Name"])
    killed = time.time()
    return {"a dead node's work replaced (s)": await bench.started("loss", 10) - killed}


async def leader_loss(bench: Bench) -> Figures:
    await bench.submit(bench.job("before"))
    await bench.counted("before", "Running", 1)
    await asyncio.sleep(2)
    died = bench.cluster.kill_leader()
    while True:
        with contextlib.suppress(Refused, ConnectionError):
            await bench.submit(bench.job("after"))
            break
        await asyncio.sleep(0.05)
    return {"a new job started after the leader died (s)": await bench.started("after", 1) - died}


async def cli(bench: Bench) -> Figures:
    await bench.submit(bench.job("x"))
    await bench.counted("x", "Running", 1)
    executable = program(bench.cluster.product)

    def milliseconds(command: str) -> float:
        began = time.time()
        subprocess.run([executable, *command.split()], env=bench.cluster.env, check=True, capture_output=True)
        return (time.time() - began) * 1000

    commands = ("version", "job status x")
    return {f"`{each}` (ms)": statistics.median(milliseconds(each) for _ in range(20)) for each in commands}


async def cold_start(bench: Bench) -> Figures:
    await bench.submit(bench.job("first"))
    return {"from nothing to a first task (s)": await bench.started("first", 1) - bench.launched}


class Workload(NamedTuple):
    run: Callable[[Bench], Awaitable[Figures]]
    shape: Shape = Shape()


_1K, _10K = Shape(nodes=0, simulated=1000), Shape(nodes=0, simulated=10_000)
_OVER_RACKS = [{"Attribute": "${meta.rack}", "Weight": 100}]
_25_TO_A_RACK = [{"LTarget": "${meta.rack}", "Operand": "distinct_property", "RTarget": "25"}]

WORKLOADS = {
    "start_one": Workload(start_one, Shape(nodes=1)),
    "start_many": Workload(start_many),
    "batch": Workload(batch),
    "place_big": Workload(place_big, _1K),
    "place_big_spread": Workload(partial(place_big, Spreads=_OVER_RACKS), _1K),
    "place_big_distinct": Workload(partial(place_big, Constraints=_25_TO_A_RACK), _1K),
    "place_big_10k": Workload(place_big, _10K),
    "place_small": Workload(place_small, _1K),
    "place_small_no_deployment": Workload(partial(place_small, Update={"MaxParallel": 0}), _1K),
    "rollout": Workload(rollout),
    "drain": Workload(drain),
    "node_loss": Workload(node_loss),
    "leader_loss": Workload(leader_loss, Shape(servers=3, nodes=1)),
    "crowd": Workload(crowd, Shape(nodes=1)),
    "cli": Workload(cli, Shape(nodes=1)),
    "cold_start": Workload(cold_start, Shape(nodes=1, dev=True)),
}
