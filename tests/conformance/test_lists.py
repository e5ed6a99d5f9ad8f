import pytest

from tests.conformance import jobs
from tests.conformance.api import assert_error, ids
from tests.conformance.differences import Difference


@pytest.fixture
def three_jobs(api):
    api.register(jobs.idle(name="web-b", Priority=70, Meta={"team": "ops"}))
    api.register(jobs.batch(name="sum", count=0))
    api.register(jobs.idle(name="web-a"))


def pages(api, route, **query):
    while True:
        response = api.http.get(route, params=query)
        yield ids(response.json())
        query["next_token"] = response.headers.get("X-Nomad-NextToken")
        if not query["next_token"]:
            return


def test_jobs_come_in_order_of_id_and_by_prefix(api, three_jobs):
    assert ids(api.get("jobs")) == ["sum", "web-a", "web-b"]
    assert ids(api.get("jobs", prefix="web")) == ["web-a", "web-b"]
    assert api.get("jobs", prefix="eb") == []


def test_jobs_come_in_pages(api, three_jobs):
    assert list(pages(api, "jobs", per_page=2)) == [["sum", "web-a"], ["web-b"]]
    assert list(pages(api, "jobs", per_page=3)) == [["sum", "web-a", "web-b"]]
    assert list(pages(api, "jobs", per_page=1, prefix="web")) == [["web-a"], ["web-b"]]
    assert list(pages(api, "jobs", per_page=1, filter='Type == "service"')) == [["web-a"], ["web-b"]]


def test_pages_cross_namespaces(api, three_jobs, namespace):
    api.register(jobs.idle(name="a", Namespace=namespace))
    assert list(pages(api, "jobs", per_page=3, namespace="*")) == [["sum", "web-a", "web-b"], ["a"]]


def test_the_pages_of_every_list_add_up_to_it(api, namespace):
    for _ in range(3):
        api.run(jobs.service(Namespace=namespace))
    for route in ("allocations", "evaluations", "deployments", "nodes"):
        found = list(pages(api, route, per_page=1, namespace=namespace))
        assert len(found) > 1 and {len(page) for page in found} == {1}
        assert [id for (id,) in found] == ids(api.get(route, namespace=namespace))


def test_allocs_and_evaluations_come_oldest_first_unless_reversed(api, namespace):
    for _ in range(5):
        api.evaluated(api.register(jobs.batch(jobs.IDLE, Namespace=namespace)))
    for route in ("allocations", "evaluations"):
        created = [each["CreateIndex"] for each in api.get(route, namespace=namespace)]
        assert len(created) == 5 and created == sorted(created)
        assert [each["CreateIndex"] for each in api.get(route, namespace=namespace, reverse=True)] == created[
            ::-1
        ]


def test_filters_pick_jobs(api, three_jobs):
    picked = {
        'Type == "batch"': ["sum"],
        'Type != "batch" and Priority == 70': ["web-b"],
        'ID == "sum" or (Priority == 70 and not Stop == true)': ["sum", "web-b"],
        'ID matches "^web-[a]$"': ["web-a"],
        'ID contains "eb"': ["web-a", "web-b"],
        '"dc9" in Datacenters': [],
        'Meta.team == "ops"': ["web-b"],
        'Meta["team"] == "ops"': ["web-b"],
        "Meta is empty": ["sum", "web-a"],
        "Periodic is not nil": [],
        'ParentID == "" and ParameterizedJob is not nil': [],
        'ParentID == "" and Periodic is nil': ["sum", "web-a", "web-b"],
    }
    assert {filter: ids(api.get("jobs", filter=filter)) for filter in picked} == picked


def test_a_filter_on_a_field_that_the_list_does_not_show(api, three_jobs):
    response = api.http.get("jobs", params={"filter": 'TaskGroups.0.Tasks.0.Driver == "raw_exec"'})
    assert_error(response, *Difference.FILTERS(nomad=(200, "web-a"), roust=(400, "Tasks")))


def test_filters_pick_from_every_list(api, alloc):
    api.run(jobs.service())
    of_the_job = f'JobID == "{alloc["JobID"]}"'
    assert ids(api.get("allocations", filter=f'{of_the_job} and ClientStatus == "running"')) == [alloc["ID"]]
    for route in ("evaluations", "deployments"):
        assert {each["JobID"] for each in api.get(route, filter=of_the_job)} == {alloc["JobID"]}
    assert ids(api.get("nodes", filter=f'Name == "{alloc["NodeName"]}"')) == [alloc["NodeID"]]


@pytest.mark.parametrize(
    ("query", "words"),
    [({"filter": "(("}, "filter"), ({"filter": "Nope == 1"}, "Nope"), ({"per_page": "x"}, "per_page")],
)
def test_a_bad_query_is_refused(api, three_jobs, query, words):
    assert_error(api.http.get("jobs", params=query), 400, words)
