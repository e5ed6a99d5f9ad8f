"""`roust job plan`"""

import json
import shlex

import pytest

from roust_cli.commands import job_plan
from roust_cli.job_files import GivenFile
from tests.cli.program import ROUST


def test_a_plan_leads_to_a_run_that_is_refused_once_the_plan_is_stale(roust):
    file = roust.job_file(count=2)
    printed = roust("job", "plan", file, code=1).stdout
    assert printed.startswith('+ job "web"  (creates allocs)') and printed.count("web.app[") == 2
    assert roust.json("job", "status") == []
    roust(*shlex.split(printed.splitlines()[-1])[1:])
    assert "is the same" in roust("plan", file).stdout

    file.write_text('variable "n" {}\n' + file.read_text().replace("count = 2", "count = var.n"))
    file.write_text(file.read_text().replace("memory = 32", "memory = 64"))
    printed = roust("job", "plan", "--var", "n=1", file, code=1).stdout
    for line in ("~ count = 2 -> 1  (destroys allocs)", "~ memory = 32 -> 64  (forces replacement)"):
        assert line in printed
    assert "memory =" not in roust("job", "plan", "-diff=false", "-var", "n=1", file, code=1).stdout

    roust("job", "scale", "--detach", "web", 3)
    assert "conflicting" in roust.refuses(*shlex.split(printed.splitlines()[-1])[1:])
    assert roust.json("job", "status", "web")["groups"]["app"]["desired"] == 3


def test_json_has_the_numbers_and_what_would_not_fit(roust):
    text = roust.job_file(count=4, memory=600).read_text()
    plan = json.loads(roust("job", "plan", "--json", "-", stdin=text, code=1).stdout)
    assert (plan["check_index"], plan["changes_allocs"]) == (0, True)
    assert (plan["groups"]["app"]["place"], plan["groups"]["app"]["no_room"]) == (3, 1)
    assert sorted(move["to"] for move in plan["moves"]) == ["node-1", "node-2", "node-3"]
    assert "short of memory" in plan["waits"][0]["text"]


def test_a_long_list_is_cut_unless_all_is_asked_for(roust):
    file = roust.job_file(count=25)
    assert "... and 15 more; --all lists more" in roust("job", "plan", file, code=1).stdout
    assert roust("job", "plan", "-verbose", file, code=1).stdout.count("web.app[") == 25


def test_every_error_exits_with_255(roust):
    file = roust.job_file()
    for args in ((), ("--nope", file), ("absent.hcl",), ("--check-index", 7, file), ("--var", "x", file)):
        result = roust("job", "plan", *args, code=255)
        assert result.stdout == "" and result.stderr.startswith("Error: ")
    assert "lacks submit-job" in roust("job", "plan", file, code=255, env=roust.token("read")).stderr
    for redirection in (">/dev/full", ">/dev/full 2>&1"):
        roust("job", "plan", file, code=255, program=("sh", "-c", f'exec "$0" "$@" {redirection}', ROUST))


def test_a_crash_is_not_taken_for_changes(offline, monkeypatch, capsys):
    monkeypatch.setattr(GivenFile, "read", lambda _: 1 / 0)
    with pytest.raises(SystemExit, match="255"):
        job_plan.plan([str(offline.job_file())])
    assert "ZeroDivisionError" in capsys.readouterr().err
