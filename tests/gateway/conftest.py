import httpx
import pytest

from roust_protocol.credentials import Credential
from tests.cluster.conftest import cluster, create_cluster, production, start_cluster  # noqa: F401


@pytest.fixture
async def http(cluster):  # noqa: F811
    """With the operator's token."""
    headers = {"X-Nomad-Token": Credential.load(cluster.dev.context).token}
    address = cluster.dev.member("server-1").http
    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(
        base_url=address, headers=headers, timeout=60, limits=limits, trust_env=False
    ) as client:
        yield client
