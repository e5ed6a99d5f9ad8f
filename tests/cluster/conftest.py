import contextlib

import pytest

from roust import Client
from roust_cli.dev.cluster import DevCluster
from roust_cli.dev.layout import Shape
from roust_server.settings import Settings
from tests.cluster.harness import PATIENT, Cluster
from tests.cluster.production import Production


@pytest.fixture
async def create_cluster(tmp_path):
    """Lays a cluster out. Afterwards all of it is killed, and no daemon may have logged a traceback."""
    dev, out = DevCluster(tmp_path / "home"), tmp_path / "out"

    def create(nodes=1, servers=1, *, node_cpu=None, node_memory=None, timings=PATIENT, **settings):
        dev.create(Shape(nodes, servers, node_cpu, node_memory), Settings(timings=timings, **settings))
        return Cluster(dev, out, stack)

    async with contextlib.AsyncExitStack() as stack:
        stack.callback(lambda: dev.exists and dev.down(keep_data=True))
        yield create
    logs = {
        path.relative_to(dev.folder): path.read_text(errors="replace")
        for pattern in ("*/*.log", "*/data/keeper/*.log")
        for path in sorted(dev.folder.glob(pattern))
    }
    for name, text in logs.items():
        print(f"--- {name}", *text.splitlines()[-15:], sep="\n")
    assert [name for name, text in logs.items() if "Traceback" in text] == []


@pytest.fixture
async def start_cluster(create_cluster):
    async def start(*shape, **options):
        cluster = create_cluster(*shape, **options)
        await cluster.dev.up()
        cluster.client = await stack.enter_async_context(Client.connect(cluster.dev.context, patience=60))
        return cluster

    async with contextlib.AsyncExitStack() as stack:
        yield start


@pytest.fixture
async def cluster(start_cluster):
    return await start_cluster()


@pytest.fixture
def bare_bus(create_cluster):
    """nats-server alone, with no scheduler or node."""
    cluster = create_cluster(nodes=0)
    cluster.bus().start()
    return cluster


@pytest.fixture
async def production(tmp_path):
    """Nothing runs yet. Afterwards all is killed, and nothing may have logged a traceback."""
    async with contextlib.AsyncExitStack() as stack:
        cluster = Production(tmp_path, stack)
        stack.callback(cluster.close)
        yield cluster
