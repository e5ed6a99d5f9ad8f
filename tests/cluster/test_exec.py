"""Commands in running tasks: what they get, who reaches them, and what ends them."""

import asyncio
import os
import re
import signal
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from roust import Denied, NotFound, Refused
from roust_agent.desk.sessions import MAX_SESSIONS
from roust_agent.keeper.folder import keeper_pid
from roust_protocol import node_requests as asks
from roust_protocol.node_requests import Terminal
from tests.cluster.harness import PATIENT, alive, until
from tests.cluster.holders import Holder
from tests.cluster.test_node_faults import either_way, keeper_of  # noqa: F401

SHORT_LEASE = replace(PATIENT, node_restart=6)

# It prints its own pid, a child's, and that of one which has left its session, environment and parent.
FAMILY = ["sh", "-c", "sleep 600 & echo $$ $! $(setsid env -i sleep 600 >/dev/null & echo $!); wait"]


async def heard(session, text):
    output = b""
    async for _, data in session.output():
        if text in (output := output + data):
            return output
    raise AssertionError(f"it ended without {text}: {output}")


async def family_of(session):
    pids = [int(word) for word in (await heard(session, b"\n")).split()]
    assert len(pids) == 3 and all(map(alive, pids))
    return pids


async def all_die(pids):
    await until(lambda: not any(map(alive, pids)))


async def opened(holder, alloc, *command):
    """The address of a session that nothing keeps alive."""
    answer, _ = await holder.call(asks.OpenExec("default", alloc, command), asks.ExecOpened)
    return "default", answer.alloc, answer.session


async def test_a_command_gets_what_its_task_got_and_nothing_of_the_agents(start_cluster, monkeypatch):
    monkeypatch.setenv("AGENTS_OWN", "secret")
    cluster = await start_cluster()
    await cluster.client.apply_node_meta("node-1", {"rack": "then"})
    task = await cluster.run("web", env={"RACK": "${meta.rack}"})
    await cluster.client.apply_node_meta("node-1", {"rack": "now"})
    process = psutil.Process(task.pid)
    await until(lambda: process.name() == "sleep")

    async def output(*command):
        return (await cluster.client.exec("web[0]", command)).stdout.decode()

    env = dict(entry.split("=", 1) for entry in (await output("env", "-0")).split("\0")[:-1])
    assert env == {key: value for key, value in process.environ().items() if key not in ("PWD", "SHLVL", "_")}
    assert env["RACK"] == "then" and "AGENTS_OWN" not in env
    assert await output("pwd") == process.cwd() + "\n"
    assert (await output("sh", "-c", "ls /proc/$$/fd; true")).split() == ["0", "1", "2"]
    masks = re.findall(r"Sig(?:Blk|Ign):\t(\w+)", await output("cat", "/proc/self/status"))
    libcs_own = 0b11 << 31  # make leaves these two ignored, and libc lets nobody change them
    assert [int(mask, 16) & ~libcs_own for mask in masks] == [0, 0]
    its_cgroup = Path(f"/proc/{task.pid}/cgroup").read_text().splitlines()[-1]
    assert (await output("cat", "/proc/self/cgroup")).splitlines()[-1].startswith(its_cgroup)


async def test_streams_and_endings_arrive_whole_and_leave_nothing_open(cluster):
    await cluster.run("web")
    client, data = cluster.client, os.urandom(3 * 2**20)
    daemons = psutil.Process(cluster.agent().pid), psutil.Process(keeper_pid(keeper_of(cluster)))
    await client.exec("web[0]", ["true"])
    descriptors = [daemon.num_fds() for daemon in daemons]

    assert await client.exec("web[0]", ["sh", "-c", "cat; echo oops >&2; exit 3"], stdin=data) == (
        3,
        data,
        b"oops\n",
    )
    assert await client.exec("web[0]", ["head", "-c", "5"], stdin=data) == (0, data[:5], b"")
    assert await client.exec("web[0]", ["sh", "-c", "kill -9 $$"]) == (137, b"", b"")
    by_turns = "for n in $(seq 3000); do printf o; printf e >&2; done"
    assert await client.exec("web[0]", ["sh", "-c", by_turns]) == (0, b"o" * 3000, b"e" * 3000)
    for command, words in (
        (["nope"], "nope: No such file"),
        (["echo", "a\0b"], "null byte"),
        (["echo", "é" * 60_000], "over 100,000 bytes"),
    ):
        with pytest.raises(Refused, match=words):
            await client.exec("web[0]", command)
    with pytest.raises(Refused, match="is not running"):
        await client.exec((await cluster.finish("done")).id, ["true"])

    async with client.open_exec("web[0]", ["sh"], terminal=Terminal(31, 97, "vt100")) as session:
        await session.write(b"echo $TERM $(stty size)\n")
        await heard(session, b"vt100 31 97\r\n")
        await session.resize(40, 120)
        await session.write(b"sh -c 'stty size; exec sleep 600'\n")
        await heard(session, b"40 120\r\n")
        await session.write(b"\x03")
        await heard(session, b"^C")
        session.close_stdin(b"exit $?\n")
        assert await session.wait() == 128 + signal.SIGINT

    await until(lambda: [daemon.num_fds() for daemon in daemons] == descriptors)


async def test_a_command_waits_for_a_slow_reader_and_a_writer_for_a_slow_command(cluster):
    await cluster.run("web")
    holder = await Holder.of(cluster, "alloc-exec")
    address = await opened(holder, "web[0]", "sh", "-c", "echo $$ > $OUT/pid; exec cat /dev/zero")

    taken, chunk = 0, bytes(asks.MAX_CHUNK)
    for _ in range(20):
        taken = await holder.ask(asks.WriteExec(*address, taken, chunk))
    await holder.call(asks.ReadExec(*address), object, wait=20)
    writer = psutil.Process(int((cluster.out / "pid").read_text()))
    await until(
        lambda: writer.io_counters().write_chars > 2**19 and writer.status() == psutil.STATUS_SLEEPING
    )
    for _ in range(20):
        await holder.ask(asks.KeepExec(*address))

    assert 0 < taken < 2**21
    assert writer.io_counters().write_chars < 2**21


async def test_repeated_and_late_requests_change_nothing(cluster):
    await cluster.run("web")
    holder = await Holder.of(cluster, "alloc-exec")
    holder.request_id = "the same"
    command = "sh", "-c", "echo ran >> $OUT/runs; cat"
    address = await opened(holder, "web[0]", *command)
    assert await opened(holder, "web[0]", *command) == address

    for offset, data in ((0, b"ab"), (0, b"ab"), (1, b"bcd"), (0, b"ab")):
        await holder.ask(asks.KeepExec(*address))
        await holder.ask(asks.WriteExec(*address, offset, data))
    with pytest.raises(Refused, match="one writer"):
        await holder.ask(asks.WriteExec(*address, 9, b"after a gap"))
    await holder.ask(asks.WriteExec(*address, 4, last=True))

    async def all_output():
        output, _ = await holder.call(asks.ReadExec(*address), asks.ExecOutput)
        return output.exit_code is not None and output.pieces

    assert await until(all_output) == await all_output() == [("stdout", b"abcd")]
    await holder.ask(asks.ReadExec(*address, 4))
    with pytest.raises(Refused, match="one reader"):
        await holder.ask(asks.ReadExec(*address, 0))

    await holder.ask(asks.CloseExec(*address))
    unstarted = await opened(holder, "web[0]", *command)
    with pytest.raises(NotFound):
        await holder.ask(asks.KeepExec(*address))
    await restart_agent(cluster)
    with pytest.raises(NotFound):
        await holder.ask(asks.KeepExec(*unstarted))
    assert (cluster.out / "runs").read_text() == "ran\n"


async def restart_agent(cluster):
    cluster.agent().kill()
    await cluster.dev.start("node-1")


async def test_a_session_is_its_openers_alone_and_is_logged(cluster):
    await cluster.run("web")
    other = await cluster.run("other")
    ann, bob = [await Holder.of(cluster, "alloc-exec", name=name) for name in ("ann", "bob")]
    namespace, alloc, session = address = await opened(ann, "web[0]", "cat", "-", "a\nlevel=forged")
    await ann.ask(asks.KeepExec(*address))

    for kind in (asks.KeepExec, asks.ReadExec, asks.WriteExec, asks.CloseExec):
        for stranger in (bob.client, cluster.client):
            with pytest.raises(NotFound):
                await stranger.call(kind(*address), object)
        with pytest.raises(NotFound):
            await ann.ask(kind(namespace, other.alloc, session))
    await ann.ask(asks.KeepExec(*address))

    (line,) = [line for line in cluster.agent().log.read_text().splitlines() if "event=exec" in line]
    assert f"actor=ann alloc={alloc} task=main" in line and "cat" in line and "forged" in line


async def test_sessions_are_limited(cluster):
    await cluster.run("web")
    async with AsyncExitStack() as stack:
        for _ in range(MAX_SESSIONS):
            await stack.enter_async_context(cluster.client.open_exec("web[0]", ["cat"]))
        with pytest.raises(Refused, match=f"{MAX_SESSIONS} exec sessions"):
            await cluster.client.exec("web[0]", ["true"])
    assert (await cluster.client.exec("web[0]", ["true"])).exit_code == 0


@pytest.mark.usefixtures("either_way")
async def test_a_command_and_its_children_end_with_whatever_they_depend_on(cluster):
    task, client = await cluster.run("web"), cluster.client

    async with client.open_exec(task.alloc, FAMILY) as session:
        pids = await family_of(session)
    await all_die(pids)

    async with client.open_exec(task.alloc, FAMILY) as session:
        pids = await family_of(session)
        os.kill(pids[0], signal.SIGTERM)
        assert await session.wait() == 128 + signal.SIGTERM
        assert not any(map(alive, pids))

    for number, words in ((signal.SIGTERM, "agent is stopping"), (signal.SIGKILL, "session not found")):
        async with client.open_exec(task.alloc, FAMILY) as session:
            pids, waiting = await family_of(session), asyncio.create_task(session.wait())
            await client.exec(task.alloc, ["true"])  # by now the node has that read
            os.kill(cluster.agent().pid, number)
            await all_die(pids)
            await restart_agent(cluster)
            with pytest.raises(NotFound, match=words):
                await waiting
    assert alive(task.pid)

    async with client.open_exec(task.alloc, FAMILY) as session:
        pids = await family_of(session)
        os.kill(keeper_pid(keeper_of(cluster)), signal.SIGKILL)
        with pytest.raises(Refused, match="keeper died"):
            await session.wait()
        await all_die(pids)

    await cluster.noted("start", "web", nth=2)
    await cluster.finish("probe")  # by now the agent has heard of that start
    async with client.open_exec(task.alloc, FAMILY) as session:
        pids = await family_of(session)
        await client.stop_job("web")
        await cluster.alloc_becomes(task.alloc, "complete")
        assert not any(map(alive, pids))
        assert await session.wait() == 128 + signal.SIGKILL


async def test_a_session_lasts_as_long_as_its_client_is_heard(start_cluster):
    cluster = await start_cluster(timings=SHORT_LEASE)
    await cluster.run("web")
    holder = await Holder.of(cluster, "alloc-exec", name="ann")

    async with (
        cluster.client.open_exec("web[0]", ["cat"]) as idle,
        holder.client.open_exec("web[0]", FAMILY) as session,
    ):
        pids = await family_of(session)
        await cluster.client.revoke_token("ann")
        with pytest.raises(Denied):
            await session.wait()
        await all_die(pids)

        idle.close_stdin(b"still here")
        await heard(idle, b"still here")


async def test_no_byte_is_lost_or_doubled_when_leaders_die(cluster):
    await cluster.run("web")
    data, echoed, kills_at = os.urandom(24 * 2**20), bytearray(), [2**22, 2**23]

    async with cluster.client.open_exec("web[0]", ["cat"]) as session, asyncio.TaskGroup() as tasks:
        session.close_stdin(data)
        async for _, piece in session.output():
            echoed += piece
            if kills_at and len(echoed) > kills_at[0]:
                cluster.scheduler().kill()
                del kills_at[0]
                tasks.create_task(cluster.dev.start("server-1"))

    assert echoed == data
    assert (await cluster.client.cluster()).epoch >= 3
