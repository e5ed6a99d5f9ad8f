from tests.conformance import jobs
from tests.conformance.api import assert_has, ids


def test_status(nomad, alloc):
    status = nomad("alloc", "status", alloc["ID"][:8])
    for line in (f"Name = {alloc['Name']}", "Client Status = running", 'Task "main" is "running"', "32 MiB"):
        assert line in status
    assert "Couldn't retrieve" not in status
    assert_has(nomad.json("alloc", "status", "-json", alloc["ID"]), JobID=alloc["JobID"])


def test_logs(nomad, alloc):
    assert nomad("alloc", "logs", alloc["ID"][:8]) == "hello\n"
    assert nomad("alloc", "logs", "-stderr", "-job", alloc["JobID"]) == "oops\n"
    assert nomad("alloc", "logs", "-tail", "-c", "3", alloc["ID"]) == "lo\n"


def test_a_followed_log_shows_a_signal_and_a_restart(nomad, api):
    (id,) = ids(api.run(jobs.service(jobs.SIGNAL_ECHO)))
    with nomad.following("alloc", "logs", "-f", "-stdout", id) as lines:
        assert next(lines) == "ready\n"
        assert nomad("alloc", "signal", "-s", "SIGUSR1", id) == ""
        assert next(lines) == "got USR1\n"
        assert nomad("alloc", "restart", id) == ""
        assert next(lines) == "ready\n"


def test_exec(nomad, alloc):
    result = nomad.run(
        "alloc", "exec", alloc["ID"][:8], "/bin/sh", "-c", "tr a-z A-Z; echo oops >&2; exit 3", stdin="hi"
    )
    assert (result.returncode, result.stdout, result.stderr) == (3, "HI", "oops\n")


def test_fs(nomad, alloc):
    assert "main.stdout.0" in nomad("alloc", "fs", alloc["ID"], "alloc/logs")
    assert nomad("alloc", "fs", alloc["ID"], "alloc/logs/main.stdout.0") == "hello\n"
    assert nomad("alloc", "fs", "-tail", "-c", "3", alloc["ID"], "alloc/logs/main.stdout.0") == "lo\n"
    assert " 6 B " in nomad("alloc", "fs", "-stat", alloc["ID"], "alloc/logs/main.stdout.0")
    assert "nope" in nomad("alloc", "fs", alloc["ID"], "nope", code=1)
    with nomad.following("alloc", "fs", "-f", alloc["ID"], "alloc/logs/main.stdout.0") as lines:
        assert next(lines) == "hello\n"


def test_stop(nomad, api, alloc):
    assert 'finished with status "complete"' in nomad("alloc", "stop", alloc["ID"][:8])
    (new,) = api.running(alloc["JobID"], 1)
    assert f"Replacement Alloc ID = {new['ID'][:8]}" in nomad("alloc", "status", alloc["ID"])
