import asyncio

import pytest

from roust import Client
from roust_protocol.files import context_path
from tests.cli.program import Roust


@pytest.fixture
def offline(tmp_path):
    """The program, with no cluster unless the test starts one."""
    roust = Roust(tmp_path / "home", tmp_path)
    yield roust
    if (roust.home / "dev").exists():
        roust("dev", "down")


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    roust = Roust(folder / "home", folder)
    try:
        roust("dev", "up", "--nodes", 3, "--node-memory", 1000, "--node-cpu", 1000)
        yield roust.home
    finally:
        roust("dev", "down")


@pytest.fixture
def roust(shared_home, tmp_path):
    """The program, with three empty, eligible nodes of 1000 MB."""
    yield Roust(shared_home, tmp_path)
    asyncio.run(_reset(shared_home))


async def _reset(home):
    async with Client.connect(context_path(home)) as client:
        for job in await client.in_namespace("*").jobs():
            await client.in_namespace(job.key.namespace).stop_job(job.key.id, purge=True)
        for namespace in await client.namespaces():
            if namespace.name != "default":
                await client.delete_namespace(namespace.name)
        await client.configure_scheduling(algorithm="binpack", preempts={"service": False, "batch": False})
        for view in await client.nodes():
            await client.cancel_drain(view.node.name)
        async for nodes in client.watch_nodes():
            if not any(view.allocs for view in nodes):
                return
