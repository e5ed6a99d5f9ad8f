from tests.conformance import jobs
from tests.conformance.api import assert_has, ids
from tests.conformance.test_launches import YEARLY


def test_filters_tell_parents_from_their_children(api):
    api.register(periodic := jobs.batch(Periodic=YEARLY))
    api.register(parameterized := jobs.batch(ParameterizedJob={}))
    assert_has(api.evaluated(api.put(f"job/{periodic['ID']}/periodic/force")), TriggeredBy="periodic-job")
    dispatched = api.put(f"job/{parameterized['ID']}/dispatch", {})["DispatchedJobID"]

    found = {
        "Periodic is not nil": periodic["ID"],
        'ParentID == "" and ParameterizedJob is not nil': parameterized["ID"],
        "Dispatched == true": dispatched,
    }
    for expression, job in found.items():
        assert ids(api.get("jobs", filter=expression)) == [job]
