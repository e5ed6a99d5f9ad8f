"""python-nomad has no call for scaling or for exec. It scales by changing the job, or by a raw request."""

import pytest
from nomad import Nomad
from nomad.api.exceptions import URLNotAuthorizedNomadException, URLNotFoundNomadException
from requests import Session

from tests.conformance import jobs
from tests.conformance.api import PATIENCE, assert_has, eventually, ids


@pytest.fixture
def session():
    with Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def client(api, session):
    return Nomad(address=api.address, token=api.token, namespace="default", timeout=PATIENCE, session=session)


def test_run_status_scale_and_stop(client, api):
    name = jobs.new_name()
    job = client.jobs.parse(jobs.hcl(name))
    assert client.validate.validate_job({"Job": job}).json()["Error"] == ""
    evaluation = client.job.register_job(name, {"Job": job})["EvalID"]
    api.rolled_out(name)
    assert name in client.jobs
    assert_has(client.job[name], Status="running")
    assert_has(client.evaluation.get_evaluation(evaluation), Status="complete")
    assert_has(client.job.get_deployment(name), Status="successful")
    assert_has(client.job.get_summary(name)["Summary"]["app"], Running=1)

    job = client.job.get_job(name)
    job["TaskGroups"][0]["Count"] = 2
    client.jobs.register_job({"Job": job})
    assert len(api.rolled_out(name)) == 2
    client.job.request(name, "scale", json={"Count": 3, "Target": {"Group": "app"}}, method="post")
    assert sorted(ids(api.running(name, 3))) == sorted(ids(client.job.get_allocations(name)))

    client.job.deregister_job(name)
    eventually(lambda: client.job[name]["Status"] == "dead")
    client.job.deregister_job(name, purge=True)
    with pytest.raises(URLNotFoundNomadException):
        client.job.get_job(name)


def test_logs_files_signals_and_restarts(client, api):
    (alloc,) = api.run(jobs.service(jobs.SIGNAL_ECHO))
    id = alloc["ID"]

    def printed(text):
        eventually(lambda: client.client.stream_logs.stream(id, "main", "stdout", plain=True), text.__eq__)

    printed("ready\n")
    assert client.client.cat.read_file(id, "alloc/logs/main.stdout.0") == "ready\n"
    assert "alloc" in [entry["Name"] for entry in client.client.ls.list_files(id)]
    client.client.allocation.signal_allocation(id, "SIGUSR1")
    printed("ready\ngot USR1\n")
    client.client.allocation.restart_allocation(id)
    printed("ready\ngot USR1\nready\n")
    client.allocation.stop_allocation(id)
    eventually(lambda: client.allocation[id]["ClientStatus"] == "complete")


def test_drain_and_eligibility(client, api, alloc):
    node = alloc["NodeID"]
    client.node.eligible_node(node, ineligible=True)
    assert_has(client.node[node], SchedulingEligibility="ineligible")
    client.node.drain_node_with_spec(node, {"Deadline": 3600 * jobs.SECOND})
    api.drained(node)
    assert api.running(alloc["JobID"], 1)[0]["NodeID"] != node
    client.node.eligible_node(node, eligible=True)
    assert [each["SchedulingEligibility"] for each in client.nodes] == ["eligible", "eligible"]


def test_a_bad_token_is_denied(api, session):
    with pytest.raises(URLNotAuthorizedNomadException):
        Nomad(address=api.address, token="nonsense", session=session).jobs.get_jobs()
