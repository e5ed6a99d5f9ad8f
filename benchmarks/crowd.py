"""What a submission costs while others wait on blocking queries, or have stopped reading a log."""

import asyncio
import multiprocessing
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from benchmarks.bench import Bench
from benchmarks.connections import Connections

_WAITERS = 500
_SETTLE = 2.0


async def crowd(bench: Bench) -> dict[str, float]:
    address, token = bench.cluster.address, bench.cluster.env.get("NOMAD_TOKEN", "")
    loud = bench.job("loud")
    loud["TaskGroups"][0]["Tasks"][0]["Config"]["args"][1] = "yes | head -c 80M; exec sleep 600"
    await bench.submit(loud)
    await bench.counted("loud", "Running", 1)
    (alloc,) = await bench.call("job/loud/allocations")

    figures = {"a submission, alone (ms)": await _submission(bench)}
    with _waiting_on("job/loud", address, token):
        figures["while 500 queries wait on another job (ms)"] = await _submission(bench)
    with _waiting_on("job/probe", address, token):
        figures["when it wakes 500 queries (ms)"] = await _submission(bench)
    with closing(_stalled_reader(alloc["ID"], address, token)):
        figures["beside a log reader that has stalled (ms)"] = await _submission(bench)
    return figures


async def _submission(bench: Bench) -> float:
    await asyncio.sleep(_SETTLE)
    seconds = []
    for _ in range(30):
        began = time.time()
        await bench.submit(bench.job("probe", 0) | {"Meta": {"at": str(began)}})
        seconds.append(time.time() - began)
        await asyncio.sleep(0.1)
    return statistics.median(seconds) * 1000


@contextmanager
def _waiting_on(path: str, address: str, token: str) -> Iterator[None]:
    """In a process of their own, so that they do not delay the one that measures."""
    process = multiprocessing.get_context("spawn").Process(target=_wait, args=(path, address, token))
    process.start()
    try:
        yield
        assert process.is_alive(), "the waiting queries failed"
    finally:
        process.kill()
        process.join()


def _wait(path: str, address: str, token: str) -> None:
    connections = Connections(token)

    async def follow() -> None:
        index = 0
        while True:
            _, index = await connections.request(address, f"{path}?index={index}")

    async def follow_all() -> None:
        await asyncio.gather(*(follow() for _ in range(_WAITERS)))

    asyncio.run(follow_all())


def _stalled_reader(alloc: str, address: str, token: str) -> socket.socket:
    url = urlsplit(address)
    reader = socket.create_connection((url.hostname, url.port))
    path = f"/v1/client/fs/logs/{alloc}?task=t&type=stdout&follow=true&origin=start"
    reader.sendall(f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\nX-Nomad-Token: {token}\r\n\r\n".encode())
    assert reader.recv(12).endswith(b"200"), "the log was refused"
    return reader
