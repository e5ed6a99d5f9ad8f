import pytest

from tests.conformance import jobs
from tests.conformance.api import NOBODY, Api, assert_error, assert_has, ids
from tests.conformance.differences import Difference, user_error


def with_token(token):
    return {"X-Nomad-Token": token}


@pytest.fixture
def reader(api, cluster, namespace):
    """The API, with a token that may only list and read the jobs of `namespace`."""

    def from_a_policy():
        rules = f'namespace "{namespace}" {{ capabilities = ["list-jobs", "read-job"] }}'
        api.put(f"acl/policy/{namespace}", {"Name": namespace, "Rules": rules})
        return api.put("acl/token", {"Type": "client", "Policies": [namespace]})["SecretID"]

    def from_the_cli():
        return cluster.run("token", "create", "--allow", f"read@{namespace}").strip()

    reader = Api(api.address, Difference.TOKENS(nomad=from_a_policy, roust=from_the_cli)())
    with reader.http:
        yield reader


@pytest.mark.parametrize("token", ["", NOBODY])
def test_without_a_good_token_nothing_is_read_or_changed(api, alloc, token):
    job, node, id = f"job/{alloc['JobID']}", f"node/{alloc['NodeID']}", alloc["ID"]
    reads = [
        "jobs",
        job,
        "nodes",
        node,
        "allocations",
        "evaluations",
        "deployments",
        "agent/self",
    ]
    reads += [
        f"client/fs/ls/{id}",
        f"client/allocation/{id}/stats",
    ]
    for route in reads:
        assert_error(api.http.get(route, headers=with_token(token)), 403, "Permission denied")
    logs = api.http.get(f"client/fs/logs/{id}?task=main&type=stdout", headers=with_token(token))
    assert_error(logs, user_error(403), "Permission denied")
    writes = {
        "jobs": {"Job": jobs.idle()},
        "jobs/parse": {"JobHCL": jobs.hcl("web")},
        "validate/job": {"Job": jobs.idle()},
        f"{node}/drain": {"DrainSpec": {"Deadline": -1}},
        f"client/allocation/{id}/signal": {"Signal": "SIGKILL"},
        "namespace": {"Name": "mine"},
        "system/gc": None,
    }
    for route, body in writes.items():
        assert_error(api.http.put(route, json=body, headers=with_token(token)), 403, "Permission denied")
    assert_error(api.http.delete(job, headers=with_token(token)), 403, "Permission denied")
    assert ids(api.get("jobs")) == [alloc["JobID"]]
    assert ids(api.running(alloc["JobID"], 1)) == [id]


def test_what_a_stranger_may_learn(api):
    for route in ("agent/health", "status/leader", "status/peers", "regions", "namespaces", "event/stream"):
        with api.http.stream("GET", route, headers=with_token("")) as response:
            assert response.status_code == Difference.TOKENS(nomad=200, roust=403), route


def test_a_token_may_come_as_a_bearer_and_describes_itself(api):
    request = api.http.build_request(
        "GET", "acl/token/self", headers={"Authorization": f"Bearer {api.token}"}
    )
    del request.headers["X-Nomad-Token"]
    assert_has(api.http.send(request).json(), Type="management")


def test_a_token_does_only_what_it_was_granted(api, reader, namespace, alloc):
    (theirs,) = api.run(job := jobs.service(Namespace=namespace))
    assert ids(reader.get("jobs", namespace="*")) == [job["ID"]]
    assert ids(reader.get("allocations", namespace="*")) == [theirs["ID"]]
    assert_has(reader.get(f"allocation/{theirs['ID']}"), Namespace=namespace)
    assert [each["Name"] for each in reader.get("namespaces")] == [namespace]
    assert_has(reader.get("acl/token/self"), Type="client")
    assert_error(reader.http.get(f"allocation/{alloc['ID']}"), user_error(404))

    for route in ("jobs", f"job/{alloc['JobID']}", "nodes", f"client/fs/ls/{theirs['ID']}"):
        assert_error(reader.http.get(route), 403, "Permission denied")
    assert_error(reader.http.put("jobs", json={"Job": job}), 403, "Permission denied")
    assert_error(reader.http.post(f"allocation/{theirs['ID']}/stop"), 403, "Permission denied")
