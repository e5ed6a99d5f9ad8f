"""Backing up, losing every server and restoring, with real processes."""

import json
import shutil
import signal

from roust_cli.dev.layout import LOOPBACK
from tests.cluster.harness import alive, until


async def lose(cluster, *servers):
    for name in servers:
        await cluster.stop(name, signal.SIGKILL)
        shutil.rmtree(cluster.folder / name)


async def recovered(cluster):
    async def has_ended():
        return not (await cluster.client.cluster()).recovering

    await until(has_ended)


async def holds(cluster):
    return {view.key.id: view.held for view in await cluster.client.jobs()}


def back_up(cluster):
    backup, keys = cluster.folder / "backup", cluster.folder / "keys.json"
    printed = cluster.roust("cluster", "backup", backup).stdout
    shutil.copy(cluster.folder / "server-1/keys.json", keys)
    return backup, keys, printed


async def test_every_server_is_lost_and_the_restored_cluster_keeps_the_same_processes(production):
    cluster = await production.up(servers=3)
    tasks = [await cluster.run("before")]
    backup, keys, _ = back_up(cluster)
    await cluster.client.set_eligibility("node-1", False)
    cluster.start("node-2")
    tasks.append(await cluster.run("after"))
    (version,) = await cluster.client.job_versions("after")
    await lose(cluster, "server-1", "server-2", "server-3")

    cluster.timings["node_silence"] = "6s"
    cluster.init("restore", backup, "--keys", keys)
    cluster.start("server-1")
    await cluster.connect()
    await recovered(cluster)

    async def has_adopted():
        return await holds(cluster) == {"before": False, "after": True}

    await until(has_adopted)
    assert 'job "after" is held' in cluster.roust("job", "status", "after").stdout
    await cluster.client.run_job(version.spec)
    for name in ("server-2", "server-3"):
        cluster.start(name)
    await cluster.settled(3)
    await cluster.run("since")
    assert not any((await holds(cluster)).values())
    assert all(alive(task.pid) for task in tasks)
    assert [len(cluster.notes("start", job)) for job in ("before", "after")] == [1, 1]


async def test_nodes_are_pointed_at_a_server_that_is_restored_at_another_address(production):
    cluster = await production.up()
    task = await cluster.run("web")
    backup, keys, _ = back_up(cluster)
    await lose(cluster, "server-1")
    await cluster.stop("node-1")

    cluster.timings["node_silence"] = "2s"
    options = cluster.options("server-new", "server")
    printed = cluster.roust("cluster", "restore", backup, "--keys", keys, *options).stdout
    assert "Restored 1 job and 1 node" in printed and "--servers" in printed
    cluster.start("server-new")
    await cluster.connect()
    assert (await cluster.client.roster()).awaited == ("node-1",)
    cluster.start("node-1", "--servers", f"{LOOPBACK}:{cluster.ports['server-new']}")
    await recovered(cluster)
    assert alive(task.pid) and len(cluster.notes("start", "web")) == 1


async def test_an_old_data_folder_stops_no_task_and_is_recovered_from(production):
    cluster = await production.up()
    folder, copy = cluster.folder / "server-1", cluster.folder / "copy"
    await cluster.stop("server-1")
    shutil.copytree(folder, copy)
    cluster.start("server-1")
    task = await cluster.run("after")
    await lose(cluster, "server-1")
    copy.rename(folder)
    cluster.start("server-1")

    async def has_status(status):
        return (await cluster.client.node("node-1")).node.status == status

    await until(lambda: has_status("ahead"))
    assert "roust cluster recover" in cluster.roust("node", "status", "node-1").stdout
    assert "is recovering" in cluster.roust("cluster", "recover").stdout
    assert "roust cluster resume" in cluster.roust("job", "stop", "after", code=1).stderr
    await until(lambda: has_status("ready"))
    assert "has resumed" in cluster.roust("cluster", "resume").stdout
    assert "is not recovering" in cluster.roust("cluster", "resume").stdout
    assert await holds(cluster) == {"after": True} and alive(task.pid)


async def test_a_backup_is_private_and_bad_input_is_refused_with_nothing_written(production):
    cluster = await production.up(nodes=0)
    backup, keys, printed = back_up(cluster)
    whole = backup.read_bytes()
    fingerprint = json.loads(whole.splitlines()[1])["keys"]
    assert fingerprint in printed and "keys.json" in printed and backup.stat().st_mode & 0o777 == 0o600
    assert "exists already" in cluster.roust("cluster", "backup", backup, code=1).stderr
    assert backup.read_bytes() == whole
    cluster.init(name="server-other")
    short_key = json.loads(keys.read_text())
    short_key["content"]["operator"]["seed"] = "AAAA"
    (cluster.folder / "short.json").write_text(json.dumps(short_key))

    def refusal(data=whole, file=backup, keys=keys, into="server-new"):
        backup.write_bytes(data)
        options = cluster.options(into, "server")
        result = cluster.roust("cluster", "restore", file, "--keys", keys, *options, code=1)
        assert result.stdout == "" and not (cluster.folder / "server-new").exists()
        (line,) = result.stderr.splitlines()
        return line

    assert "is cut short" in refusal(whole[:-1])
    assert "is damaged" in refusal(whole[:-20] + bytes(20))
    assert "has format 2, but this roust reads up to 1" in refusal(whole.replace(b"backup 1", b"backup 2"))
    assert "is not a roust backup" in refusal(file=keys)
    assert "cannot read nowhere: No such file" in refusal(file="nowhere")
    assert fingerprint in refusal(keys="server-other/keys.json")
    for wrong in (backup, "short.json", "server-1", "server-1/membership.json"):
        assert "--keys takes a copy of keys.json" in refusal(keys=wrong)
    assert "holds a cluster's data already" in refusal(into="server-other")
