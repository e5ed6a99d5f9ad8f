import time
from datetime import datetime

import pytest

from tests.conformance import jobs
from tests.conformance.api import NOBODY, assert_error, assert_has, ids
from tests.conformance.differences import Difference, user_error


def restarts(alloc):
    return {
        name: state["Restarts"] for name, state in alloc["TaskStates"].items() if state["State"] == "running"
    }


def test_a_running_alloc(api, alloc):
    job = alloc["JobID"]
    assert_has(
        alloc, Name=f"{job}.app[0]", TaskGroup="app", Namespace="default", JobType="service", JobVersion=0
    )
    assert alloc["NodeName"] == api.get(f"node/{alloc['NodeID']}")["Name"]
    assert alloc["CreateTime"] / jobs.SECOND == pytest.approx(time.time(), abs=300)
    assert ids(api.get("allocations", prefix=alloc["ID"][:8])) == [alloc["ID"]]

    whole = api.get(f"allocation/{alloc['ID']}")
    shared = ("ID", "Name", "JobID", "NodeID", "EvalID", "ClientStatus", "DesiredStatus", "CreateIndex")
    assert_has(whole, **{field: alloc[field] for field in shared})
    assert_has(whole["Job"], ID=job, Version=0)
    assert_has(whole["Resources"], CPU=20, MemoryMB=32, DiskMB=300)
    resources = whole["AllocatedResources"]["Tasks"]["main"]
    assert (resources["Cpu"]["CpuShares"], resources["Memory"]["MemoryMB"]) == (20, 32)
    state = whole["TaskStates"]["main"]
    assert_has(state, State="running", Failed=False, Restarts=0)
    assert datetime.fromisoformat(state["StartedAt"]).timestamp() == pytest.approx(time.time(), abs=300)
    assert state["Events"][-1]["Type"] == "Started"


def test_a_list_of_allocs_has_the_parts_that_were_asked_for(api, alloc):
    (plain,) = api.get("allocations", prefix=alloc["ID"])
    (asked,) = api.get("allocations", prefix=alloc["ID"], resources=True, task_states=False)
    assert plain["TaskStates"] and not plain.get("AllocatedResources")
    assert asked["AllocatedResources"]["Tasks"]["main"] and not asked["TaskStates"]


def test_a_task_learns_the_ids_that_the_api_uses(api):
    alloc = api.finish(jobs.batch("echo $NOMAD_ALLOC_ID $NOMAD_ALLOC_NAME ${node.unique.id}"))
    api.printed(alloc, f"{alloc['ID']} {alloc['Name']} {alloc['NodeID']}\n")


def test_a_failed_task_gives_its_exit_code(api):
    alloc = api.finish(jobs.batch("exit 3"))
    assert_has(alloc, ClientStatus="failed", DesiredStatus="run")
    state = alloc["TaskStates"]["main"]
    assert_has(state, State="dead", Failed=True)
    (exit,) = (event for event in state["Events"] if event["Type"] == "Terminated")
    assert (exit["ExitCode"], exit["Details"]["exit_code"]) == (3, "3")


def test_a_stopped_alloc_is_replaced(api, alloc):
    assert_has(api.evaluated(api.post(f"allocation/{alloc['ID']}/stop")), Status="complete")
    old = api.until(f"allocation/{alloc['ID']}", lambda old: old["ClientStatus"] == "complete")
    assert_has(old, DesiredStatus="stop")
    (new,) = api.running(alloc["JobID"], 1)
    assert_has(api.get(f"allocation/{new['ID']}"), Name=alloc["Name"], PreviousAllocation=alloc["ID"])
    assert_has(api.get(f"allocation/{alloc['ID']}"), NextAllocation=new["ID"])


def test_one_task_or_all_restart_in_place(api):
    (alloc,) = api.run(jobs.service(tasks=[jobs.task(), jobs.task(name="side")]))
    route = f"allocation/{alloc['ID']}"

    api.post(f"client/{route}/restart", {"TaskName": "side"})
    api.until(route, lambda alloc: restarts(alloc) == {"main": 0, "side": 1})
    api.post(f"client/{route}/restart")
    api.until(route, lambda alloc: restarts(alloc) == {"main": 1, "side": 2})
    assert_error(api.http.post(f"client/{route}/restart", json={"TaskName": "nope"}), user_error(), "nope")


def test_a_signal_reaches_the_task(api):
    (alloc,) = api.run(jobs.service(jobs.SIGNAL_ECHO))
    route = f"client/allocation/{alloc['ID']}/signal"
    api.printed(alloc, "ready\n")

    api.post(route, {"Signal": "SIGUSR1", "Task": "main"})
    api.printed(alloc, "ready\ngot USR1\n")
    api.post(route, {"Signal": "SIGUSR1", "Task": ""})
    api.printed(alloc, "ready\ngot USR1\ngot USR1\n")
    response = api.http.post(route, json={"Signal": "SIGNOPE"})
    assert_error(response, *Difference.EARLY_CHECKS(nomad=(200, ""), roust=(400, "NOPE")))


def test_an_alloc_reports_what_it_uses(api, alloc):
    route = f"client/allocation/{alloc['ID']}"
    usage = api.get(f"{route}/stats")
    assert usage["ResourceUsage"]["MemoryStats"]["RSS"] >= 0  # Nomad measures nothing without cgroups
    assert usage["ResourceUsage"]["CpuStats"]["Percent"] >= 0
    assert not api.get(f"{route}/checks")


def test_an_unknown_alloc(api):
    assert_error(api.http.get(f"allocation/{NOBODY}"), 404, "alloc not found")
    assert_error(api.http.post(f"allocation/{NOBODY}/stop"), 404, "not found")
    assert_error(api.http.post(f"client/allocation/{NOBODY}/restart"), 404)
    assert_error(api.http.get(f"client/fs/ls/{NOBODY}"), 404)
