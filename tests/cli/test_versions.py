"""A job's versions, its evaluations, and their end."""

import json
import re

from tests.cli.program import eventually


def submit(roust, *flags, **options):
    return roust("job", "run", "--detach", *flags, roust.job_file(**options)).stdout


def test_what_inspect_prints_runs_again_as_the_same_job(roust):
    submit(roust, count=2)
    for flags in ((), ("--json",)):
        printed = roust("job", "inspect", *flags, "web").stdout
        assert "Nothing changed" in roust("job", "run", "--detach", "-", stdin=printed).stdout
    submit(roust, count=3)
    first = json.loads(roust("job", "inspect", "-version=0", "web").stdout)["Job"]
    assert (first["Version"], first["TaskGroups"][0]["Count"]) == (0, 2)
    assert "version 7" in roust.refuses("job", "inspect", "--version", 7, "web")


def test_the_source_comes_back_as_it_was_written(roust):
    file = roust.job_file()
    text = f'# café \x1b[2J\nvariable "a" {{}}\n{file.read_text()}'
    file.write_text(text)
    roust("job", "run", "--detach", "--var", "a=x y", file)
    printed = roust("job", "inspect", "--hcl", "--with-vars", "web")
    assert (printed.stdout, printed.stderr) == (text, "--var 'a=x y'\n")
    with roust.start("job", "inspect", "--hcl", "web", terminal=True) as inspect:
        assert inspect.finish() == 0
    assert "café" in inspect.output and "\x1b[2J" not in inspect.output


def test_history_shows_what_changed_and_revert_undoes_it(roust):
    submit(roust)
    submit(roust, script="exec sleep 601", group='meta { tier = "front" }\ndisconnect { lost_after = "90s" }')
    roust("job", "scale", "--detach", "web", 2)
    assert re.findall(r"^\d", roust("job", "history", "web").stdout, re.M) == ["2", "1", "0"]
    changes = roust("job", "history", "-p", "--version", 1, "web").stdout
    for line in ('~ group "app"', '+ meta.tier = "front"', '"exec sleep 600"] -> [', "1m30s"):
        assert line in changes
    assert "count" not in changes
    assert "~ count = 1 -> 2" in roust("job", "history", "-p", "web").stdout

    assert "healthy: 1 alloc on version 3" in roust("job", "revert", "web", 0).stdout
    assert (
        "No changes from version 0" in roust("job", "history", "-version=3", "-diff-version=0", "web").stdout
    )
    assert [bool(found["diff"]) for found in roust.json("job", "history", "-p", "web")] == [1, 1, 1, 0]


def test_check_index_refuses_a_job_that_has_changed(roust):
    submit(roust, "--check-index", 0)
    assert "already exists" in roust.refuses("job", "run", "-check-index=0", roust.job_file(count=2))
    index = re.search(r"^Index +(\d+)", roust("job", "status", "web").stdout, re.M)[1]
    roust("job", "scale", "--detach", "--check-index", index, "web", 3)
    assert "conflicting" in roust.refuses("job", "run", "--check-index", index, roust.job_file(count=2))
    assert roust.json("job", "status", "web")["groups"]["app"]["desired"] == 3


def test_counts_can_outlast_a_new_version(roust):
    submit(roust, count=2)
    assert "version 1" in submit(roust, "-preserve-counts", script="exec sleep 601")
    assert roust.json("job", "status", "web")["groups"]["app"]["desired"] == 2


def test_evaluations_are_forced_and_listed(roust):
    submit(roust, name="big", memory=5000)
    submit(roust)
    assert "no room" in roust("job", "eval", "big", code=2).stderr
    forced = re.search(r"evaluation (\w+)", roust("job", "eval", "web").stdout)[1]
    assert roust("eval", "list").stdout.splitlines()[1].startswith(f"{forced}  web")
    assert {found["job"]["id"] for found in roust.json("eval", "list", "--job", "web")} == {"web"}
    assert [found["job"]["id"] for found in roust.json("eval", "list", "-status=blocked")] == ["big"]


def test_gc_forgets_only_what_has_finished(roust):
    submit(roust)
    submit(roust, name="sums", script="true", type="batch")
    eventually(lambda: roust.json("job", "status", "sums")["status"] == "dead")
    roust("system", "gc")
    assert [job["name"] for job in roust.json("job", "status")] == ["web"]
