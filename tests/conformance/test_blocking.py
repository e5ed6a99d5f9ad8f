from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.conformance import jobs
from tests.conformance.api import PATIENCE, assert_error, assert_has, ids, index_of


def send_wait(api, route):
    """A connection on which a query waits for the route's next change, for longer than the test would."""
    index = index_of(api.http.get(route))
    connection = HTTPConnection(urlsplit(api.address).netloc, timeout=PATIENCE)
    connection.request("GET", f"/v1/{route}?index={index}&wait=5m", headers={"X-Nomad-Token": api.token})
    return closing(connection)


def follow(api, route, response, holds):
    while response.status_code != 200 or not holds(response.json()):
        response = api.http.get(route, params={"index": index_of(response), "wait": "5m"})
    return response.json()


def test_reads_and_writes_carry_an_index(api):
    written = index_of(api.http.put("jobs", json={"Job": (job := jobs.idle())}))
    for route in ("jobs", f"job/{job['ID']}", "job/nope", "nodes", "allocations", "namespaces"):
        response = api.http.get(route, params={"stale": ""})
        assert index_of(response) > 0
        assert response.headers["X-Nomad-KnownLeader"] == "true"
        assert int(response.headers["X-Nomad-LastContact"]) >= 0
    assert index_of(api.http.get("jobs")) >= written >= api.get(f"job/{job['ID']}")["JobModifyIndex"]


def test_with_no_change_a_query_waits_and_then_answers(api, node):
    before = api.http.get("namespaces")
    after = api.http.get("namespaces", params={"index": index_of(before), "wait": "300ms"})
    assert after.elapsed.total_seconds() >= 0.29
    assert (index_of(after), after.json()) == (index_of(before), before.json())


def test_an_old_index_is_answered_without_waiting(api):
    index = index_of(api.http.get("jobs"))
    api.register(job := jobs.idle())
    assert ids(api.get("jobs", index=index, wait="5m")) == [job["ID"]]


def test_a_change_wakes_every_query_that_it_concerns(api, alloc):
    job, node = f"job/{alloc['JobID']}", f"node/{alloc['NodeID']}"
    routes = [
        "jobs",
        job,
        "allocations",
        f"allocation/{alloc['ID']}",
        "evaluations",
        "deployments",
        "nodes",
        node,
    ]
    routes += [
        f"{job}/{part}" for part in ("summary", "allocations", "evaluations", "deployment", "versions")
    ]
    routes += [f"{node}/allocations", "namespaces"]
    with ExitStack() as stack:
        waiting = {route: stack.enter_context(send_wait(api, route)) for route in routes}
        api.post("namespace", {"Name": jobs.new_name("team")})
        api.post(f"{node}/eligibility", {"Eligibility": "ineligible"})
        api.register(jobs.service(name=alloc["JobID"]))
        for route, connection in waiting.items():
            assert connection.getresponse().status == 200, route


def test_following_the_index_misses_nothing(api):
    job = jobs.batch(count=3)
    route = f"job/{job['ID']}/summary"
    missing = api.http.get(route)
    with ThreadPoolExecutor() as pool:
        ended = pool.submit(follow, api, route, missing, lambda job: job["Summary"]["app"]["Complete"] == 3)
        api.register(job)
        assert_has(ended.result()["Summary"]["app"], Running=0, Starting=0)


def test_waiting_queries_hold_up_nobody(api):
    with ExitStack() as stack:
        waiting = [stack.enter_context(send_wait(api, "namespaces")) for _ in range(50)]
        api.run(jobs.service())
        api.post("namespace", {"Name": (name := jobs.new_name("team"))})
        assert all(name.encode() in connection.getresponse().read() for connection in waiting)


@pytest.mark.parametrize(("query", "words"), [({"index": "x"}, "index"), ({"index": 1, "wait": "x"}, "wait")])
def test_a_bad_index_or_wait_is_refused(api, query, words):
    assert_error(api.http.get("jobs", params=query), 400, words)
