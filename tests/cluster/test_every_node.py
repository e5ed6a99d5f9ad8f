"""System and sysbatch jobs, as their processes see them."""

from tests.cluster.harness import SLOW_TO_EXIT, alive, until


async def test_a_system_job_runs_on_every_node_and_leaves_a_drained_one_last(start_cluster):
    cluster = await start_cluster(2)
    client = cluster.client
    await cluster.run("web", SLOW_TO_EXIT, on="node-1")
    await client.run_job(cluster.job("setup", "note done", type="sysbatch"))
    await client.run_job(
        cluster.job("agent", "trap 'note exit; exit' INT; note start; hold never", type="system")
    )
    await cluster.noted("start", "agent", 2)
    await cluster.noted("done", "setup", 2)
    agents = {note.node: note for note in cluster.notes("start", "agent")}

    await client.drain_node("node-1")
    await cluster.noted("stopping", "web")
    assert (await client.alloc(agents["node-1"].alloc)).desired == "run"
    cluster.release("exit")
    await cluster.noted("exit", "agent")
    assert [(note.job, note.node) for note in cluster.notes("exit")] == [
        ("web", "node-1"),
        ("agent", "node-1"),
    ]

    async def turn_has_ended():
        return not await client.drains()

    await until(turn_has_ended)
    await client.set_eligibility("node-1", True)
    assert (await cluster.noted("start", "agent", 3)).node == "node-1"
    assert alive(agents["node-2"].pid)
    assert sorted(note.node for note in cluster.notes("done")) == ["node-1", "node-2"]
