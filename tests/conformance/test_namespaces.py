from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, ids
from tests.conformance.differences import user_error


def test_a_namespace_is_made_changed_and_deleted(api):
    name = jobs.new_name("team")
    route = f"namespace/{name}"
    api.post("namespace", {"Name": name, "Description": "first"})
    api.post(route, {"Name": name, "Description": "second", "Meta": {"cost": "ops"}})

    assert_has(api.get(route), Name=name, Description="second", Meta={"cost": "ops"})
    assert {"default", name} <= {each["Name"] for each in api.get("namespaces")}
    assert [each["Name"] for each in api.get("namespaces", prefix=name[:-1])] == [name]
    api.delete(route)
    assert_error(api.http.get(route), 404, "not found")


def test_jobs_of_one_name_stay_apart(api, namespace):
    api.register(ours := jobs.idle())
    route = f"job/{ours['ID']}"
    (alloc,) = api.run(jobs.service(name=ours["ID"], Namespace=namespace, Priority=60))

    assert_has(api.get(route), Namespace="default", Priority=50)
    assert_has(api.get(route, namespace=namespace), Namespace=namespace, Priority=60)
    assert [job["Namespace"] for job in api.get("jobs", namespace="*")] == ["default", namespace]
    assert api.get("jobs", namespace="nope") == []
    for listing, prefix in {"allocations": alloc["ID"], "evaluations": alloc["EvalID"]}.items():
        assert api.get(listing, prefix=prefix) == []
        assert ids(api.get(listing, prefix=prefix, namespace=namespace)) == [prefix]
        assert ids(api.get(listing, prefix=prefix, namespace="*")) == [prefix]

    api.delete(route, purge=True)
    assert_has(api.get(route, namespace=namespace), Stop=False)


def test_an_id_finds_its_record_in_any_namespace(api, namespace):
    (alloc,) = api.run(jobs.service(jobs.GREETER, Namespace=namespace))
    assert_has(api.get(f"allocation/{alloc['ID']}"), Namespace=namespace)
    assert_has(api.get(f"evaluation/{alloc['EvalID']}"), Namespace=namespace)
    api.printed(alloc, "hello\n")
    assert api.post(f"allocation/{alloc['ID']}/stop")["EvalID"]


def test_the_query_names_the_namespace_before_the_job_does(api, namespace):
    api.put("jobs", {"Job": jobs.idle()}, namespace=namespace)
    api.put("jobs", {"Job": jobs.idle(Namespace="default")}, namespace=namespace)
    assert [job["Namespace"] for job in api.get("jobs", namespace="*")] == [namespace, namespace]


def test_what_cannot_be_done_to_a_namespace(api, namespace):
    api.run(jobs.service(Namespace=namespace))
    assert_error(api.http.delete(f"namespace/{namespace}"), user_error(), namespace)
    assert_error(api.http.delete("namespace/default"), user_error(), "default")
    assert_error(api.http.delete("namespace/nope"), user_error(404), "not found")
    assert_error(api.http.post("namespace", json={"Name": "a b"}), user_error(), "a b")
