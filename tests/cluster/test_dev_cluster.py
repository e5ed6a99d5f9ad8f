"""The dev cluster's own promises, and its simulated nodes."""

from collections import Counter

import psutil
import pytest

from roust import Refused, RoustError
from tests.cluster.harness import WATCHFUL, alive, frozen, until


async def statuses(cluster, job):
    return Counter(alloc.status for alloc in await cluster.client.job_allocs(job))


async def test_it_listens_on_loopback_only_and_leaves_nothing_behind(cluster):
    task = await cluster.run("web")
    pids = [pid for member in await cluster.dev.status() for pid in member.pids]
    sockets = [found for pid in pids for found in psutil.Process(pid).net_connections()]
    assert len(pids) == 5
    assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}

    cluster.dev.down()

    assert list(filter(alive, [task.pid, *pids])) == []
    assert list(cluster.dev.folder.parent.iterdir()) == []


async def test_a_process_that_cannot_start_is_reported_with_its_last_words(create_cluster):
    cluster = create_cluster()
    (cluster.dev.folder / "node-1/data").mkdir()
    (cluster.dev.folder / "node-1/data/agent.db").write_text("not a database" * 100)

    with pytest.raises(RoustError, match=r"agent\.db: file is not a database"):
        await cluster.dev.up()


async def test_a_new_bus_that_leaves_a_server_out_is_founded_again(create_cluster):
    cluster = create_cluster(nodes=0, servers=3)
    left_out = cluster.bus("server-3").start()

    with frozen(left_out):
        await cluster.dev.up()

    assert left_out.poll() is not None
    assert [len(member.pids) for member in await cluster.dev.status()] == [3, 3, 3]


async def test_simulated_nodes_report_their_allocs_as_running_and_as_stopped(start_cluster):
    cluster = await start_cluster(nodes=0, timings=WATCHFUL)
    member = await cluster.dev.simulate(60, silent=False)
    nodes = [view.node.fingerprint for view in await cluster.client.nodes()]
    assert {(node.capacity.cpu, node.capacity.memory, node.datacenter) for node in nodes} == {
        (32000, 65536, "dc1")
    }
    assert {node.meta["rack"] for node in nodes} == {f"r{n}" for n in range(50)}

    async def all_are(job, status):
        return await statuses(cluster, job) == {status: 100}

    for job in ("stopped", "lost"):
        await cluster.client.run_job(cluster.job(job, count=100))
        await until(lambda job=job: all_are(job, "running"))
    with pytest.raises(Refused, match="is simulated"):
        await cluster.output("lost[0]")
    await cluster.client.stop_job("stopped")
    await until(lambda: all_are("stopped", "complete"))

    member.kill()

    async def all_are_down():
        return {view.node.status for view in await cluster.client.nodes()} == {"down"}

    await until(all_are_down)
    assert (await statuses(cluster, "lost")).keys() == {"lost"}
    assert cluster.notes() == []


async def test_silent_simulated_nodes_leave_their_allocs_pending(start_cluster):
    cluster = await start_cluster(nodes=0)
    await cluster.dev.simulate(2, silent=True)
    await cluster.dev.simulate(3, silent=True)
    assert sorted(view.node.name for view in await cluster.client.nodes()) == [f"sim-{n}" for n in range(5)]

    async def all_are(job, status):
        return await statuses(cluster, job) == {status: 10}

    for job in ("waiting", "stopped"):
        await cluster.client.run_job(cluster.job(job, count=10))
        await until(lambda job=job: all_are(job, "pending"))
    await cluster.client.stop_job("stopped")
    await until(lambda: all_are("stopped", "complete"))  # so the nodes have had the earlier orders too

    assert await all_are("waiting", "pending")


async def test_a_bus_that_has_formed_is_never_founded_again(create_cluster):
    cluster = create_cluster(nodes=0, servers=3)
    await cluster.dev.found_bus()
    cluster.dev.down(keep_data=True)
    for log in cluster.dev.folder.glob("*/*.log"):
        log.unlink()

    await cluster.dev.found_bus()

    assert [member.pids for member in cluster.dev.layout.members] == [[], [], []]


async def test_starting_a_node_returns_only_once_its_new_agent_has_been_heard(cluster):
    before = (await cluster.client.node("node-1")).node.fingerprint.agent_started_at
    cluster.dev.member("node-1").kill()

    await cluster.dev.start("node-1")

    assert (await cluster.client.node("node-1")).node.fingerprint.agent_started_at > before
