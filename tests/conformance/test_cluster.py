from tests.conformance.api import assert_error, assert_has
from tests.conformance.differences import user_error


def test_the_cluster_describes_itself(api):
    assert api.get("status/peers") == [api.get("status/leader")]
    assert api.get("regions") == ["global"]
    assert_has(api.get("agent/health")["server"], ok=True)
    (member,) = api.get("agent/members")["Members"]
    assert_has(member, Status="alive")
    assert_has(member["Tags"], region="global")
    assert_has(api.get("agent/self")["member"], Name=member["Name"])
    assert {"all", "default"} <= {pool["Name"] for pool in api.get("node/pools")}


def test_errors_are_plain_text(api):
    response = api.http.put("jobs", content=b"{")
    assert_error(response, 400)
    assert response.headers["Content-Type"].startswith("text/plain")
    assert_error(api.http.delete("jobs"), 405, "Invalid method")
    assert_error(api.http.get("nope"), 404)


def test_there_is_one_region(api):
    assert api.get("jobs", region="global") == []
    assert_error(api.http.get("jobs", params={"region": "mars"}), user_error(), "region")
