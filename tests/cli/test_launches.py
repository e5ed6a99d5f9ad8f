import re

from tests.cli.program import EXAMPLES, eventually, until_exists

PAGE = (EXAMPLES.parent / "docs" / "launches.md").read_text()
BACKUP, GREET = re.findall(r"```hcl\n(.*?)```", PAGE, re.DOTALL)


def with_lines(path, lines):
    return path.read_text().replace("{", f"{{\n{lines}\n", 1)


def child_in(result):
    return re.search(r'job "([^"]+)"', result.stdout, re.IGNORECASE)[1]


def test_the_manuals_periodic_job_prints_its_next_launch_and_can_be_forced(roust):
    assert re.search(
        r"next launch is at .* 0[01]:[03]0:00 UTC", roust("job", "run", "-", stdin=BACKUP).stdout
    )
    child = child_in(roust("job", "periodic", "force", "--wait", "backup"))
    assert roust("alloc", "logs", f"{child}[0]").stdout == "backing up\n"
    assert child in roust("job", "status", "backup").stdout
    assert "periodic force" in roust("job", "run", "--wait", "-", stdin=BACKUP, code=1).stderr


def test_a_periodic_job_launches_by_itself(roust):
    text = with_lines(roust.job_file("tick", "true", type="batch"), 'periodic { cron = "* * * * * * *" }')
    roust("job", "run", "-", stdin=text)
    eventually(lambda: roust.json("job", "status", "tick")["children"]["dead"])
    assert 'Job "tick" is stopped' in roust("job", "stop", "tick").stdout


def test_the_manuals_parameterized_job_gets_its_payload_and_meta(roust):
    assert "takes dispatches" in roust("job", "run", "-", stdin=GREET).stdout
    dispatch = ("job", "dispatch", "--wait", "--meta", "name=Ada", "--idempotency-token", "t", "greet", "-")
    child = child_in(roust(*dispatch, stdin="hello\n"))
    assert roust("alloc", "logs", "--job", child).stdout == "Ada\nhello\n"
    assert f'"{child}" was already dispatched' in roust(*dispatch, stdin="hello\n").stdout

    assert "requires a payload" in roust.refuses("job", "dispatch", "--meta", "name=Ada", "greet")
    assert "required meta keys: name" in roust.refuses("job", "dispatch", "greet", "-", stdin="x")
    assert "limit of 16384" in roust("job", "dispatch", "greet", "-", stdin="x" * 16385, code=1).stderr
    assert "is not UTF-8 text" in roust("job", "dispatch", "--meta", "name=\udcff", "greet", code=1).stderr
    assert "non-periodic" in roust.refuses("job", "periodic", "force", "greet")


def test_dispatch_exits_with_the_childs_exit_code(roust):
    once = "reschedule {\nattempts = 0\nunlimited = false\n}"
    file = roust.job_file("work", "exit $NOMAD_META_code", type="batch", group=once)
    roust("job", "run", "-", stdin=with_lines(file, 'parameterized { meta_required = ["code"] }'))
    roust("job", "dispatch", "--wait", "--meta", "code=7", "work", code=7)


def test_run_waits_with_a_job_that_comes_after_another_unless_that_is_missing(roust):
    file = roust.folder / "web.nomad.hcl"
    file.write_text(with_lines(roust.job_file("web"), 'after = ["setup"]'))
    assert "there is no such job" in roust("job", "run", file, code=2).stderr
    roust.run_job("setup", until_exists(roust.folder / "go"), type="batch")
    with roust.start("job", "run", file) as running:
        running.expect('waiting for job "setup" to succeed')
        (roust.folder / "go").touch()
        assert running.finish() == 0 and 'Job "web" is healthy' in running.output


def test_run_follows_system_jobs_on_every_node(roust):
    file = roust.job_file("agent", type="system", group='update { min_healthy_time = "0s" }')
    assert "is healthy: 3 allocs" in roust("job", "run", file).stdout
    file = roust.job_file("patch", "true", type="sysbatch")
    assert "3 allocs succeeded" in roust("job", "run", "--wait", file).stdout
