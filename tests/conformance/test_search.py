from tests.conformance import jobs
from tests.conformance.api import assert_error
from tests.conformance.differences import user_error


def found(reply):
    return {context: matches for context, matches in reply["Matches"].items() if matches}


def test_a_prefix_finds_every_kind_of_record(api, alloc, namespace):
    records = {
        "jobs": alloc["JobID"],
        "allocs": alloc["ID"],
        "evals": alloc["EvalID"],
        "nodes": alloc["NodeID"],
        "deployment": api.get(f"job/{alloc['JobID']}/deployment")["ID"],
        "namespaces": namespace,
    }
    for context, id in records.items():
        for asked in (context, "all"):
            assert found(api.post("search", {"Prefix": id[:11], "Context": asked})) == {context: [id]}
    assert found(api.post("search", {"Prefix": alloc["JobID"], "Context": "jobs"}, namespace=namespace)) == {}


def test_a_search_stops_at_twenty(api):
    names = [f"many-{number:02}" for number in range(21)]
    for name in names:
        api.register(jobs.batch(name=name, count=0))
    reply = api.post("search", {"Prefix": "many", "Context": "jobs"})
    assert (reply["Matches"], reply["Truncations"]) == ({"jobs": names[:20]}, {"jobs": True})


def test_a_fuzzy_search_looks_inside_names(api, alloc, node):
    name = alloc["JobID"]
    matches = found(api.post("search/fuzzy", {"Text": name[2:].upper(), "Context": "all"}))
    assert matches["jobs"] == [{"ID": name, "Scope": ["default", name]}]
    assert matches["allocs"] == [{"ID": alloc["Name"], "Scope": ["default", alloc["ID"]]}]
    matches = found(api.post("search/fuzzy", {"Text": node["Name"][1:], "Context": "nodes"}))
    assert matches == {"nodes": [{"ID": node["Name"], "Scope": [node["ID"]]}]}


def test_a_bad_search_is_refused(api):
    assert_error(api.http.post("search", json={"Prefix": "a", "Context": "bogus"}), user_error(), "bogus")
    assert_error(api.http.post("search/fuzzy", json={"Text": "a", "Context": "all"}), user_error(), "2")
