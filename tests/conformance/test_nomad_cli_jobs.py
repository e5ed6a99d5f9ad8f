import re

from tests.conformance import jobs
from tests.conformance.api import assert_has, ids
from tests.conformance.differences import Difference


def test_run_status_scale_and_stop(nomad, api):
    name = jobs.new_name()
    output = nomad("job", "run", "-var", "count=2", "-", stdin=jobs.hcl(name))
    assert 'finished with status "complete"' in output
    assert "Deployment completed successfully" in output
    allocs = api.running(name, 2)

    assert f"{name} service 50 running" in nomad("job", "status")
    status = nomad("job", "status", name[:-2])
    assert "Status = running" in status
    assert "app 0 0 2 0 0 0 0" in status
    assert all(f"{alloc['ID'][:8]} {alloc['NodeID'][:8]} app 0 run running" in status for alloc in allocs)

    assert "Deployment completed successfully" in nomad("job", "scale", name, "3")
    api.running(name, 3)
    assert 'finished with status "complete"' in nomad("job", "stop", name)
    api.running(name, 0)
    assert "Status = dead (stopped)" in nomad("job", "status", name)

    nomad("system", "gc")
    api.until("jobs", lambda stubs: not stubs)
    assert "No job(s) with prefix or ID" in nomad("job", "status", name, code=1)


def test_start_runs_a_stopped_job_again(nomad, api):
    name = jobs.new_name()
    nomad("job", "run", "-detach", "-", stdin=jobs.hcl(name))
    api.rolled_out(name)
    nomad("job", "stop", name)
    output = nomad("job", "start", name)
    assert "Deployment completed successfully" in output
    assert "scaling policies" not in output


def test_purge(nomad, api, alloc):
    nomad("job", "stop", "-purge", alloc["JobID"])
    assert "No running jobs" in nomad("job", "status")


def test_a_job_with_no_room_says_why_and_exits_with_2(nomad, api):
    name = jobs.new_name()
    output = nomad("job", "run", "-", stdin=jobs.hcl(name, kind="batch", memory=jobs.TOO_MUCH_MEMORY), code=2)
    exhausted = 'Dimension "memory" exhausted on 2 nodes'
    assert exhausted in output
    assert exhausted in nomad("job", "status", name)
    assert exhausted in nomad("eval", "status", re.search(r'Monitoring evaluation "(\w+)"', output)[1])
    assert re.search(rf"{name} default .*blocked", nomad("eval", "list", "-job", name))


def test_inspect_gives_what_run_takes(nomad, api):
    name = jobs.new_name()
    nomad("job", "run", "-detach", "-var", "count=0", "-", stdin=jobs.hcl(name))
    assert jobs.hcl(name).strip() in nomad.run("job", "inspect", "-hcl", name).stdout
    inspected = nomad.run("job", "inspect", name).stdout
    assert "Job registration successful" in nomad("job", "run", "-detach", "-json", "-", stdin=inspected)
    assert_has(api.get(f"job/{name}"), Version=0)


def test_check_index(nomad, api):
    run, text = ("job", "run", "-detach", "-check-index", "0", "-"), jobs.hcl(jobs.new_name())
    nomad(*run, stdin=text)
    output = nomad(*run, stdin=text, code=1)
    assert "job already exists" in output
    assert "Job not updated" in output


def test_history_and_revert(nomad, api):
    api.run(job := jobs.service())
    api.run(job | {"Priority": 60})
    history = nomad("job", "history", "-p", job["ID"])
    assert re.findall(r"Version = (\d)", history) == ["1", "0"]
    assert '+/- Priority: "50" => "60"' in history

    assert 'finished with status "complete"' in nomad("job", "revert", job["ID"], "0")
    assert_has(api.get(f"job/{job['ID']}"), Version=2, Priority=50)


def test_validate(nomad):
    assert "Job validation successful" in nomad("job", "validate", "-", stdin=jobs.hcl("web"))
    assert "count" in nomad("job", "validate", "-var", "count=-1", "-", stdin=jobs.hcl("web"), code=1)


def test_restart_in_place_and_elsewhere(nomad, api, alloc):
    restart = ("job", "restart", "-yes", "-on-error=fail")
    assert "Job restarted successfully" in nomad(*restart, alloc["JobID"])
    api.printed(alloc, "hello\nhello\n")
    assert "Job restarted successfully" in nomad(*restart, "-reschedule", alloc["JobID"])
    assert ids(api.running(alloc["JobID"], 1)) != [alloc["ID"]]


def test_namespaces(nomad, api):
    team, name = jobs.new_name("team"), jobs.new_name()
    assert "Successfully applied" in nomad("namespace", "apply", "-description", "The web team", team)
    assert f"{team} The web team" in nomad("namespace", "list")
    assert "Description = The web team" in nomad("namespace", "status", team)

    nomad("job", "run", "-detach", "-namespace", team, "-", stdin=jobs.hcl(name))
    assert name not in nomad("job", "status")
    assert f"{name} {team} service" in nomad("job", "status", "-namespace", "*")
    assert team in nomad("namespace", "delete", team, code=1)
    nomad("job", "stop", "-purge", "-detach", "-namespace", team, name)
    assert "Successfully deleted" in nomad("namespace", "delete", team)


def test_status_finds_anything_by_prefix(nomad, api, alloc):
    deployment = api.get(f"job/{alloc['JobID']}/deployment")["ID"]
    shown = {
        alloc["JobID"]: "Type = service",
        alloc["ID"]: "Client Status = running",
        alloc["NodeID"]: f"Name = {alloc['NodeName']}",
        alloc["EvalID"]: "TriggeredBy = job-register",
        deployment: "Status = successful",
    }
    for id, line in shown.items():
        assert line in nomad("status", id[:8])
    assert "Unable to resolve ID" in nomad("status", "nope", code=1)


def test_tokens(nomad):
    code, words = Difference.TOKENS(nomad=(0, "Type = management"), roust=(1, "workload identity"))
    assert words in nomad("acl", "token", "self", code=code)
    assert "Permission denied" in nomad("job", "status", "-token", "nonsense", code=1)
