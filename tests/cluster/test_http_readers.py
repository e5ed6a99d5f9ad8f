"""What the gateway does about readers of nodes' streams who stall, vanish or talk nonsense."""

import asyncio
import json
import os
from base64 import b64decode, b64encode
from contextlib import suppress
from urllib.parse import urlencode

import httpx
import psutil
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError

from tests.cluster.harness import alive, until
from tests.cluster.test_asking_nodes import folder_of


@pytest.fixture
async def http(cluster):
    token = await cluster.client.create_token("reader", "write")
    address, headers = cluster.dev.member("server-1").http, {"X-Nomad-Token": token.secret}
    async with httpx.AsyncClient(base_url=f"{address}/v1/client", headers=headers, timeout=60) as http:
        yield http


def exec_socket(http, alloc, script):
    query = urlencode({"task": "main", "command": json.dumps(["sh", "-c", script])})
    url = f"{http.base_url}allocation/{alloc}/exec?{query}".replace("http", "ws", 1)
    return connect(url, additional_headers={"X-Nomad-Token": http.headers["X-Nomad-Token"]}, proxy=None)


async def first_number(socket):
    return int(b64decode(json.loads(await socket.recv())["stdout"]["data"]))


async def settled(measure):
    """Its value, once that has stayed the same for a while."""
    values = []
    await until(lambda: values.append(measure()) or values[-15:] == values[-1:] * 15)
    return values[-1]


async def test_a_stalled_reader_stops_the_reading_and_a_vanished_one_the_following(cluster, http):
    task, agent = await cluster.run("web"), psutil.Process(cluster.agent().pid)
    local = folder_of(cluster, task.alloc) / "main/local"
    (local / "huge").touch()
    os.truncate(local / "huge", 2**40)

    async with http.stream("GET", f"fs/cat/{task.alloc}", params={"path": "main/local/huge"}) as reply:
        assert "sandbox" in reply.headers["Content-Security-Policy"]
        assert await settled(lambda: agent.io_counters().read_chars // 2**20) < 100

    for plain in (True, False):
        query = {"task": "main", "type": "stdout", "follow": True, "plain": plain}
        async with http.stream("GET", f"fs/logs/{task.alloc}", params=query):
            pass
    before = agent.io_counters().read_chars
    (local / "../../alloc/logs/main.stdout.0").write_bytes(bytes(9 * 2**20))
    await http.get(f"fs/ls/{task.alloc}")
    # Each may have had one request under way.
    assert await settled(lambda: (agent.io_counters().read_chars - before) // 2**19) <= 2


async def test_a_stream_that_breaks_off_cannot_be_taken_for_a_whole_one(cluster, http):
    task = await cluster.run("web")
    note = folder_of(cluster, task.alloc) / "main/local/note"
    note.write_text("start")

    async with http.stream("GET", f"fs/stream/{task.alloc}", params={"path": "main/local/note"}) as reply:
        frames = reply.aiter_text()
        assert json.loads(await anext(frames)) == {"Data": "c3RhcnQ=", "File": "main/local/note", "Offset": 5}
        note.write_text("")
        while "file truncated" not in await anext(frames):
            pass
        note.unlink()
        with pytest.raises(httpx.RemoteProtocolError):
            [frame async for frame in frames]


async def test_a_command_ends_when_its_socket_does(cluster, http):
    task, script = await cluster.run("web"), "echo $$; exec sleep 600"

    async with exec_socket(http, task.alloc, script) as socket:
        pid = await first_number(socket)
        socket.transport.abort()
    await until(lambda: not alive(pid))

    async with exec_socket(http, task.alloc, script) as socket:
        pid = await first_number(socket)
        await socket.send('{"stdin": {"data": "not base64!"}}')
        with pytest.raises(ConnectionClosedError, match="a frame is wrong"):
            await socket.recv()
    await until(lambda: not alive(pid))

    async with exec_socket(http, task.alloc, script) as socket:
        pid, frame = (
            await first_number(socket),
            json.dumps({"stdin": {"data": b64encode(bytes(2**19)).decode()}}),
        )
        sent = 0

        async def flood():
            nonlocal sent
            with suppress(ConnectionClosedError):
                while sent < 200:
                    await socket.send(frame)
                    sent += 1

        flooding = asyncio.create_task(flood())
        assert await asyncio.wait_for(socket.recv(), 30) == "{}"  # the gateway has stopped reading
        assert sent < 200
        socket.transport.abort()
        await flooding
    await until(lambda: not alive(pid), 15)  # sooner than a ping would notice
