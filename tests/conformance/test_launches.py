import re
from base64 import b64encode
from urllib.parse import quote

import pytest

from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, eventually, ids
from tests.conformance.differences import user_error

YEARLY = {"Specs": ["@yearly"], "SpecType": "cron", "Enabled": True}


def ended(api, child):
    """Its one alloc."""
    path = f"job/{quote(child, safe='')}"
    api.until(path, lambda job: job["Status"] == "dead")
    (alloc,) = api.get(f"{path}/allocations")
    return alloc


def test_a_dispatch_makes_a_child_with_its_payload_and_meta(api):
    script = (
        'cat local/in; echo " $NOMAD_META_a $(printenv NOMAD_META_b || echo unset). $NOMAD_JOB_PARENT_ID"'
    )
    task = jobs.task(script, DispatchPayload={"File": "in"})
    job = jobs.batch(tasks=[task], ParameterizedJob={"MetaRequired": ["a"], "MetaOptional": ["b"]})
    name = job["ID"]
    assert api.register(job)["EvalID"] == ""
    payload = b64encode(b"data").decode()
    body = {"Payload": payload, "Meta": {"a": "1"}, "IdPrefixTemplate": "x", "Priority": 70}
    reply = api.put(f"job/{name}/dispatch", body, idempotency_token="t")
    child = reply["DispatchedJobID"]
    assert re.fullmatch(rf"{name}/dispatch-x-\d+-[0-9a-f]{{8}}", child)
    assert api.evaluated(reply)["JobID"] == child
    api.printed(ended(api, child), f"data 1 . {name}\n")

    shown = api.get(f"job/{child}")
    assert_has(
        shown, ParentID=name, Name=child, Dispatched=True, Payload=payload, Meta={"a": "1"}, Priority=70
    )
    assert_has(api.put(f"job/{name}/dispatch", body, idempotency_token="t"), DispatchedJobID=child, EvalID="")
    parent_stub, child_stub = api.get("jobs", prefix=name)
    assert_has(parent_stub, Status="running", ParameterizedJob=True, Periodic=False, ParentID="")
    assert_has(child_stub, ParameterizedJob=False, ParentID=name)
    assert api.get(f"job/{name}/summary")["Children"] == {"Pending": 0, "Running": 0, "Dead": 1}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "required meta keys"),
        ({"Meta": {"a": "1", "z": "1"}}, "unpermitted metadata keys"),
        ({"Meta": {"a": "1"}, "Payload": b64encode(b"x" * 16385).decode()}, "exceeds maximum size"),
    ],
)
def test_a_bad_dispatch_is_refused(api, body, words):
    job = jobs.batch(ParameterizedJob={"MetaRequired": ["a"]})
    api.register(job)
    assert_error(api.http.put(f"job/{job['ID']}/dispatch", json=body), user_error(), words)
    assert ids(api.get("jobs")) == [job["ID"]]


def test_a_periodic_job_launches_until_it_is_stopped(api):
    job = jobs.batch(Periodic=YEARLY | {"Specs": ["*/2 * * * * * *"], "ProhibitOverlap": True})
    name = job["ID"]
    assert api.register(job)["EvalID"] == ""
    child = ids(eventually(lambda: api.get("jobs", prefix=f"{name}/periodic-")))[0]
    assert int(child.rpartition("-")[2]) % 2 == 0
    assert ended(api, child)["ClientStatus"] == "complete"
    assert_has(api.get(f"job/{child}"), ParentID=name, Periodic=None, Dispatched=False)
    assert api.delete(f"job/{name}")["EvalID"] == ""
    api.until(f"job/{name}", lambda job: job["Status"] == "dead")
    assert_error(api.http.put(f"job/{name}/periodic/force"), user_error())


def test_dispatching_a_periodic_job_makes_one_that_can_be_forced(api):
    job = jobs.batch(Periodic=YEARLY, ParameterizedJob={})
    api.register(job)
    assert_error(api.http.put(f"job/{job['ID']}/periodic/force"), user_error())
    reply = api.put(f"job/{job['ID']}/dispatch", {})
    assert reply["EvalID"] == ""
    launched = api.evaluated(api.put(f"job/{reply['DispatchedJobID']}/periodic/force"))["JobID"]
    assert launched.startswith(f"{reply['DispatchedJobID']}/periodic-")


@pytest.mark.parametrize(
    "fields",
    [
        {"Periodic": YEARLY | {"Specs": ["0 24 * * *"]}},
        {"Periodic": YEARLY | {"TimeZone": "Mars/Olympus"}},
        {"Periodic": YEARLY, "Type": "service"},
        {"NodePool": "nowhere"},
    ],
)
def test_a_job_that_could_not_be_launched_is_refused(api, fields):
    assert_error(api.http.put("jobs", json={"Job": jobs.batch(**fields)}), user_error())


def with_block(name, block):
    return jobs.hcl(name, "true", kind="batch").replace('type = "batch"', f'type = "batch"\n{block}')


def test_nomads_cli_dispatches(nomad, api):
    name = jobs.new_name()
    text = with_block(name, 'parameterized { meta_required = ["a"] }')
    assert "Job registration successful" in nomad("job", "run", "-", stdin=text)
    output = nomad("job", "dispatch", "-meta", "a=1", name, "-", stdin="data")
    assert 'finished with status "complete"' in output
    child = re.search(r"Dispatched Job ID = (\S+)", output)[1]
    ended(api, child)
    status = nomad("job", "status", name)
    assert "Parameterized = true" in status and f"{child} dead" in status
    assert "Status = dead" in nomad("job", "status", child)
    nomad("job", "stop", "-yes", name)


def test_nomads_cli_forces_a_launch(nomad):
    name = jobs.new_name()
    output = nomad("job", "run", "-", stdin=with_block(name, 'periodic { crons = ["@yearly"] }'))
    assert "Approximate next launch time" in output
    assert 'finished with status "complete"' in nomad("job", "periodic", "force", name)
    status = nomad("job", "status", name)
    assert "Next Periodic Launch" in status and f"{name}/periodic-" in status
