import os

import pytest

pytest.register_assert_rewrite("tests.conformance.api", "tests.conformance.nomad_cli")

from benchmarks.clusters.cluster import Shape  # noqa: E402
from benchmarks.clusters.nomad import NomadCluster  # noqa: E402
from benchmarks.clusters.roust import RoustCluster  # noqa: E402
from tests.conformance import jobs  # noqa: E402
from tests.conformance.api import Api  # noqa: E402
from tests.conformance.differences import ON_NOMAD  # noqa: E402
from tests.conformance.nomad_cli import NomadCli  # noqa: E402


@pytest.fixture(scope="session")
def cluster():
    shape, worker = Shape(nodes=2), int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    with NomadCluster(shape, acl=True, number=worker) if ON_NOMAD else RoustCluster(shape) as started:
        yield started


@pytest.fixture(scope="session")
def shared_api(cluster):
    api = Api(cluster.address, cluster.token)
    with api.http:
        yield api


@pytest.fixture
def api(shared_api):
    """A cluster with no jobs, and two eligible nodes."""
    yield shared_api
    shared_api.reset()


@pytest.fixture
def nomad(api, cluster, tmp_path):
    return NomadCli(cluster.env, tmp_path)


@pytest.fixture
def namespace(api):
    name = jobs.new_name("team")
    api.put(f"namespace/{name}", {"Name": name})
    return name


@pytest.fixture
def scheduling(api):
    """The scheduler's configuration, which is put back afterwards."""
    before = api.get("operator/scheduler/configuration")["SchedulerConfig"]
    yield before
    api.put("operator/scheduler/configuration", before)


@pytest.fixture
def alloc(api):
    """A running alloc, whose task has printed "hello" and, as an error, "oops"."""
    (alloc,) = api.run(jobs.service(jobs.GREETER))
    api.printed(alloc, "hello\n")
    return alloc


@pytest.fixture
def node(api):
    return api.get("nodes")[0]
