"""Job files that a Nomad user wrote run unchanged. They are not ours to ship, so they live outside."""

import asyncio
import contextlib
import re
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from roust_agent.folders import keeper_folder
from roust_agent.keeper.folder import keeper_pid
from roust_protocol.hcl import load_job
from roust_protocol.timings import Timings
from tests.cluster.harness import alive, until

FIRST_JOBS = Path(__file__).parents[3] / "shared/first-jobs"

pytestmark = pytest.mark.skipif(
    not FIRST_JOBS.is_dir(), reason="the third-party job files are not in ../shared/first-jobs"
)


async def submit(cluster, name):
    """Returns the first allocs."""
    outcome = await cluster.client.run_job(load_job(FIRST_JOBS / name).job)
    return await until(lambda: cluster.client.job_allocs(outcome.subject))


def tasks_on(member):
    """The pids of its tasks' main processes, which were all alive at one instant."""
    keeper = keeper_pid(keeper_folder(Path(member.data_folder)))
    children = psutil.Process(keeper).children() if keeper else []
    return [child.pid for child in children if alive(child.pid)]


async def test_env_prints_the_variables_that_nomad_prints(cluster):
    (alloc,) = await submit(cluster, "env.nomad")
    await cluster.alloc_becomes(alloc.id, "complete")

    found = dict(re.findall(r"^NOMAD_(\w+)=(.*)$", (await cluster.output(alloc.id)).decode(), re.MULTILINE))

    folder = Path(cluster.dev.member("node-1").data_folder, "alloc", alloc.id)
    assert found == {
        "ALLOC_DIR": f"{folder}/alloc",
        "ALLOC_ID": alloc.id,
        "ALLOC_INDEX": "0",
        "ALLOC_NAME": "env.group[0]",
        "CPU_LIMIT": "100",
        "DC": "dc1",
        "GROUP_NAME": "group",
        "JOB_ID": "env",
        "JOB_NAME": "env",
        "MEMORY_LIMIT": "300",
        "NAMESPACE": "default",
        "REGION": "global",
        "SECRETS_DIR": f"{folder}/env/secrets",
        "SHORT_ALLOC_ID": alloc.id[:8],
        "TASK_DIR": f"{folder}/env/local",
        "TASK_NAME": "env",
    }


async def test_lost_batch_keeps_its_process_through_an_agent_crash(cluster):
    (alloc,) = await submit(cluster, "lost-batch.nomad")
    await cluster.alloc_becomes(alloc.id, "running")
    (pid,) = tasks_on(cluster.dev.member("node-1"))

    async def has_spoken_once():
        return await cluster.output(alloc.id) == b"Starting\nSleeping 300 seconds.\n"

    await until(has_spoken_once)
    cluster.agent().kill()
    await cluster.dev.start("node-1")
    await cluster.finish("probe")

    assert tasks_on(cluster.dev.member("node-1")) == [pid]
    assert [(a.id, a.status) for a in await cluster.client.job_allocs("example")] == [(alloc.id, "running")]
    assert await has_spoken_once()


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_overload_runs_each_task_once_and_overcommits_no_node(start_cluster):
    cluster = await start_cluster(nodes=3, node_cpu=100_000, node_memory=4096, timings=Timings())
    nodes = [member for member in cluster.dev.layout.members if member.role == "node"]
    peaks, seen, began = Counter(), set(), time.monotonic()

    await submit(cluster, "overload.nomad")
    while (await cluster.client.job("example")).status != "dead":
        for node in nodes:
            pids = tasks_on(node)
            peaks[node.name] = max(peaks[node.name], len(pids))
            for pid in pids:
                with contextlib.suppress(psutil.Error, KeyError):  # it is on its way in or out
                    seen.add((int(psutil.Process(pid).environ()["NOMAD_ALLOC_INDEX"]), pid))
        await asyncio.sleep(0.1)

    allocs = await cluster.client.job_allocs("example")
    print(f"{time.monotonic() - began:.1f}s; peaks {peaks}; allocs {Counter(a.node for a in allocs)}")
    assert peaks == {node.name: 4096 // 200 for node in nodes}
    assert sorted(index for index, _ in seen) == list(range(2000))
    assert sorted((a.index, a.status) for a in allocs) == [(index, "complete") for index in range(2000)]
    for alloc in allocs:
        assert re.fullmatch(rb"Starting\nSleeping \d+ seconds.\nDone\n", await cluster.output(alloc.id))
