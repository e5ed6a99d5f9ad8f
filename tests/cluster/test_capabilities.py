"""Each capability allows what it names, in the namespace that it names, and nothing else."""

from typing import get_args

import pytest
from msgspec.structs import replace

from roust import Denied, NotFound, Refused
from roust_protocol import commands as c
from roust_protocol import node_requests as n
from roust_protocol import queries as q
from roust_protocol import requests as r
from roust_protocol.keys import Key
from roust_protocol.model.job import JobKey
from roust_protocol.model.members import Server
from roust_protocol.model.rights import ClusterCapability, JobCapability, Rights
from tests.cluster.harness import until
from tests.cluster.holders import Holder, logged_commands

JOB_CAPABILITIES, CLUSTER_CAPABILITIES = get_args(JobCapability), get_args(ClusterCapability)
ANYONE = {*JOB_CAPABILITIES, *CLUSTER_CAPABILITIES}


def rows(cluster, namespace="default"):
    """A request of each kind, and the capabilities besides `management` that allow it."""
    web, node = JobKey(namespace, "web"), "node-1"
    return [
        (q.GetCluster(), ANYONE),
        (q.GetOwnToken(), ANYONE),
        (q.ListJobs(namespace), {"list-jobs"}),
        (q.GetJob(web), {"read-job"}),
        (q.ListVersions(web), {"read-job"}),
        (q.ListJobAllocs(web), {"read-job"}),
        (q.ListEvaluations(web), {"read-job"}),
        (q.GetEvaluation(namespace, ""), {"read-job"}),
        (q.GetAlloc(namespace, "web[0]"), {"read-job"}),
        (q.ListNamespaces(), ANYONE),
        (q.GetNamespace(namespace), set(JOB_CAPABILITIES)),
        (q.PageJobs(namespace), {"list-jobs"}),
        (q.GetJobDetail(web), {"read-job"}),
        (q.GetVersion(web), {"read-job"}),
        (q.GetSource(web), {"read-job"}),
        (q.ListRollouts(web), {"read-job"}),
        (q.ListChildren(web), {"read-job"}),
        (q.GetRollout(namespace, ""), {"read-job"}),
        (q.GetAllocDetail(namespace, "web[0]"), {"read-job"}),
        (q.PageAllocs(namespace), {"read-job"}),
        (q.PageAllocs(namespace, node=node), set()),  # it takes two
        (q.PageEvaluations(namespace), {"read-job"}),
        (q.PageRollouts(namespace), {"read-job"}),
        (q.ReadEvents("*"), ANYONE),
        (q.ReadEvents(namespace), {"read-job", "node-read", "node-write"}),
        (q.ReadEvents(namespace, {"Job": ("*",)}), {"read-job"}),
        (n.GetAllocUsage(namespace, "web[0]"), {"read-job"}),
        (n.StatFile(namespace, "web[0]"), {"read-fs"}),
        (n.ListFiles(namespace, "web[0]"), {"read-fs"}),
        (n.ReadFile(namespace, "web[0]"), {"read-fs"}),
        (n.OpenExec(namespace, "web[0]", ("true",)), {"alloc-exec"}),
        (n.KeepExec(namespace, "web[0]", "session"), {"alloc-exec"}),
        (n.ReadExec(namespace, "web[0]", "session"), {"alloc-exec"}),
        (n.WriteExec(namespace, "web[0]", "session"), {"alloc-exec"}),
        (n.ResizeExec(namespace, "web[0]", "session", 1, 24, 80), {"alloc-exec"}),
        (n.CloseExec(namespace, "web[0]", "session"), {"alloc-exec"}),
        (n.ReadLog(namespace, "web[0]"), {"read-logs", "read-fs"}),
        (c.ActOnAlloc(namespace, "web[0]", "signal", signal="SIGKILL"), {"alloc-lifecycle"}),
        (c.ActOnAlloc(namespace, "web[0]", "restart"), {"alloc-lifecycle"}),
        (c.ActOnAlloc(namespace, "web[0]", "stop"), {"alloc-lifecycle"}),
        (c.RunJob(replace(cluster.job("web"), namespace=namespace, priority=7)), {"submit-job"}),
        (r.PlanJob(c.RunJob(replace(cluster.job("web"), namespace=namespace))), {"submit-job"}),
        (c.ScaleJob(web, "", 2), {"scale-job", "submit-job"}),
        (c.RevertJob(web, 0), {"submit-job"}),
        (c.EvaluateJob(web), {"submit-job"}),
        (c.DispatchJob(web), {"dispatch-job"}),
        (c.ForceLaunch(web), {"submit-job", "dispatch-job"}),
        (c.StopJob(web), {"submit-job"}),
        (c.StopJob(web, purge=True), {"submit-job"}),
        (q.ListNodes(), {"node-read", "node-write"}),
        (q.GetNode(node), {"node-read", "node-write"}),
        (q.ListNodeAllocs(node), {"node-read", "node-write"}),
        (q.ListDrains(), {"node-read", "node-write"}),
        (q.PageNodes(), {"node-read", "node-write"}),
        (q.PageAllocs("*", node=node), {"node-read", "node-write"}),
        (q.ReadEvents(namespace, {"Node": ("*",)}), {"node-read", "node-write"}),
        (n.GetNodeUsage(node), {"node-read", "node-write"}),
        (n.GetNodeMeta(node), {"node-read", "node-write"}),
        (n.ApplyNodeMeta(node, {"rack": "r1"}), {"node-write"}),
        (c.DrainNode(node, force=True), {"node-write"}),
        (c.CancelDrain(node), {"node-write"}),
        (c.SetEligibility(node, False), {"node-write"}),
        (c.PurgeNode(node), {"node-write"}),
        (q.ListNodePools(), {"node-read", "node-write"}),
        (q.GetNodePool("default"), {"node-read", "node-write"}),
        (c.ApplyNodePool("gpu"), set()),
        (c.DeleteNodePool("gpu"), set()),
        (c.ConfigureScheduling(), set()),
        (q.GetScheduling(), {"operator-read"}),
        (q.ListServers(), {"operator-read"}),
        (c.EnrolNode("newcomer", Key("user").public), {"join-node"}),
        (c.AddServer(Server("server-9", "id", "127.0.0.1", 9)), {"join-server"}),
        (c.RevokeNode(node), set()),
        (c.RemoveServer("server-9"), set()),
        (c.ApplyNamespace(namespace), set()),
        (c.DeleteNamespace(namespace), set()),
        (c.CollectGarbage(), set()),
        (r.ReadBackup(), set()),
        (c.RecoverCluster(), set()),
        (c.ResumeCluster(), set()),
        (q.ListTokens(), set()),
        (c.CreateToken("minted", Key("user").public, Rights(("management",))), set()),
        (c.RevokeToken("minted"), set()),
    ]


def commands(cluster):
    return [body for body, _ in rows(cluster) if isinstance(body, c.Command)]


async def is_allowed(holder, body):
    try:
        await holder.ask(body)
    except Denied:
        return False
    except (NotFound, Refused):  # it was heard, which is all that a capability promises
        pass
    return True


def test_every_kind_of_request_has_a_row(create_cluster):
    assert {type(body) for body, _ in rows(create_cluster())} == set(get_args(r.Body))


async def test_each_capability_allows_only_what_it_names(start_cluster):
    cluster = await start_cluster(nodes=0)
    grants = [
        *CLUSTER_CAPABILITIES,
        *(f"{name}@{where}" for name in JOB_CAPABILITIES for where in ("own", "*")),
    ]
    wrong = []
    for grant in grants:
        holder, (capability, _, where) = await Holder.of(cluster, grant), grant.partition("@")
        for namespace in ("own", "other", "default"):
            for body, enough in rows(cluster, namespace):
                applies = capability in enough and where in ("", "*", namespace)
                expected = applies or enough is ANYONE or capability == "management"
                if await is_allowed(holder, body) != expected:
                    wrong.append(f"{grant}: {type(body).__name__} in {namespace} should be {expected}")
    assert wrong == []


async def test_a_denied_command_changes_nothing_and_is_not_logged(cluster):
    await cluster.run("web")
    reader = await Holder.of(cluster, "read", "read-logs", "node-read", "operator-read", "write@other")
    client, before = cluster.client, await logged_commands(cluster)
    sights = client.tokens, client.drains, lambda: client.job_versions("web"), lambda: client.node("node-1")
    seen = [await sight() for sight in sights]

    assert [body for body in commands(cluster) if await is_allowed(reader, body)] == []

    assert await logged_commands(cluster) == before
    assert [await sight() for sight in sights] == seen


async def test_alloc_lifecycle_stops_an_alloc_and_makes_no_other_change(start_cluster):
    cluster = await start_cluster(nodes=2)
    first, holder = await cluster.run("web"), await Holder.of(cluster, "alloc-lifecycle")
    versions = await cluster.client.job_versions("web")

    others = [body for body in commands(cluster) if not isinstance(body, c.ActOnAlloc)]
    assert [body for body in others if await is_allowed(holder, body)] == []
    outcome = await holder.client.stop_alloc(first.alloc)

    assert (await cluster.noted("start", "web", nth=2)).node != first.node
    assert (await cluster.client.evaluation(outcome.evaluation)).placed == 1
    assert await cluster.client.job_versions("web") == versions
    assert not (await cluster.client.job("web")).stopped


async def test_nothing_of_another_namespace_shows(cluster):
    await cluster.client.apply_namespace("theirs")
    theirs = cluster.client.in_namespace("theirs")
    evaluation = (await theirs.run_job(replace(cluster.job("payroll"), namespace="theirs"))).evaluation
    alloc = (await cluster.noted("start", "payroll")).alloc
    mine = await cluster.run("web")
    client = (await Holder.of(cluster, "write", "node-read")).client

    assert [job.key.id for job in await client.in_namespace("*").jobs()] == ["web"]
    assert [found.id for found in await client.node_allocs("node-1")] == [mine.alloc]
    assert (await client.evaluation("")).job.id == "web"  # the start of every id
    for reach in (
        client.alloc,
        client.stop_alloc,
        client.restart_alloc,
        lambda name: anext(client.logs(name)),
    ):
        for name in (alloc, alloc[:8], "payroll[0]", "theirs/payroll[0]"):
            with pytest.raises(NotFound):
                await reach(name)
    for name in (evaluation, evaluation[:8]):
        with pytest.raises(NotFound):
            await client.evaluation(name)
    for reach in (client.job, client.stop_job, client.job_allocs):
        with pytest.raises(NotFound) as missing:
            await reach("payrol")
        assert "payroll" not in str(missing.value)
    assert (await theirs.alloc(alloc)).desired == "run"


async def test_a_drain_names_only_the_jobs_that_the_token_may_read(cluster):
    job = cluster.job("payroll", type="batch")
    await cluster.client.apply_namespace("theirs")
    await cluster.client.run_job(replace(job, namespace="theirs"))
    await cluster.noted("start", "payroll")
    await cluster.client.drain_node("node-1")
    holder = await Holder.of(cluster, "write", "node-write")

    async def waits_for_it():
        return "payroll" in str(await cluster.client.drains())

    await until(waits_for_it)
    for query in (q.ListDrains(), q.ListNodes(), q.GetNode("node-1")):
        assert "payroll" not in str(await holder.ask(query))


async def test_a_denial_does_not_tell_whether_a_job_exists(start_cluster):
    cluster = await start_cluster(nodes=0)
    await cluster.client.run_job(cluster.job("payroll"))
    client, denials = (await Holder.of(cluster, "write@mine")).client, set()
    for name in ("payroll", "payrol", "absent"):
        with pytest.raises(Denied) as denial:
            await client.job(name)
        denials.add(str(denial.value))
    assert len(denials) == 1


async def test_every_command_is_logged_with_who_asked(cluster):
    await cluster.run("web")
    ada, sent = await Holder.of(cluster, "management", name="ada"), commands(cluster)
    before = await logged_commands(cluster)

    for body in sent:
        assert await is_allowed(ada, body)

    logged = (await logged_commands(cluster))[len(before) :]
    assert [(event.actor, event.command) for event in logged] == [("ada", body) for body in sent]


async def test_records_name_who_asked(cluster):
    client, ada = cluster.client, (await Holder.of(cluster, "management", name="ada")).client
    outcome = await ada.run_job(cluster.job("web"))
    alloc = (await cluster.noted("start", "web")).alloc
    await ada.stop_alloc(alloc)
    await ada.set_eligibility("node-1", False)
    await ada.create_token("minted", "read")

    async def stopped_because():
        return (await client.alloc(alloc)).stopped_because

    assert {
        (await client.job("web")).submitted_by,
        (await client.evaluation(outcome.evaluation)).asked_by,
        (await until(stopped_because)).actor,
        (await client.node("node-1")).node.changed_by,
        (await client.tokens())[-1].created_by,
    } == {"ada"}
