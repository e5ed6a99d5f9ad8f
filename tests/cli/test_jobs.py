import re
import signal

import pytest

from tests.cli.program import EXAMPLES, eventually, until_exists

NO_RESCHEDULE = "reschedule {\nattempts = 0\nunlimited = false\n}"
SLOW_HEALTH = 'update { min_healthy_time = "1m" }'


def test_the_file_that_init_writes_runs_as_it_is(roust):
    roust("job", "init")
    assert 'Job "example" is healthy: 2 allocs' in roust("job", "run", "example.nomad.hcl").stdout
    assert roust("alloc", "logs", "example[0]").stdout.startswith("Hello from example.greeters[0] on node-")


def test_the_batch_example_does_its_work(roust):
    assert "4 allocs succeeded" in roust("job", "run", "--wait", EXAMPLES / "primes.nomad.hcl").stdout
    assert roust("alloc", "logs", "--job", "primes").stdout == "9592 primes from 1 to 100000\n"


def test_run_returns_once_every_alloc_is_healthy_on_the_new_version(roust):
    roust.run_job(count=3)
    lines = roust.run_job("web", "exec sleep 601", count=3).stdout.splitlines()
    assert lines[-1] == 'Job "web" is healthy: 3 allocs on version 1.'
    assert len(set(lines)) > 3 and not any("\x1b" in line for line in lines)
    running = [a for a in roust.json("job", "status", "web")["allocations"] if a["status"] == "running"]
    assert [(a["version"], a["progress"]["healthy"]) for a in running] == [(1, True)] * 3
    assert "Nothing changed" in roust.run_job("web", "exec sleep 601", count=3).stdout


def test_status_names_each_allocs_node(roust):
    assert "There are no jobs" in roust("job", "status").stdout
    roust.run_job(count=3)
    assert re.search(r"^web +service +50 +running +3/3", roust("job", "status").stdout, re.M)
    rows = re.findall(
        r"web\.app\[\d\] +(\S+) +0 +run +running +healthy", roust("job", "status", "web").stdout
    )
    assert sorted(rows) == ["node-1", "node-2", "node-3"]
    assert 'did you mean "web"?' in roust.refuses("job", "status", "wbe")


def test_a_big_job_is_followed_by_its_counts_and_listed_in_part(roust):
    assert "web.app[" not in roust.run_job(count=27, memory=10).stdout
    status = roust("job", "status", "web").stdout
    assert status.count("web.app[") == 25 and "... and 2 more; --all lists them" in status
    assert roust("job", "status", "--all", "web").stdout.count("web.app[") == 27


def test_a_job_with_no_room_says_why_and_starts_when_room_appears(roust):
    roust.run_job("hog", count=3, memory=900)
    refusal = roust("job", "run", roust.job_file(memory=500), code=2)
    assert "3 short of memory" in refusal.stderr and "start by itself when room appears" in refusal.stderr
    assert "No room for 1 alloc of web.app" in roust("job", "status", "web").stdout

    evaluation = re.search(r"evaluation (\w+)", refusal.stdout)[1]
    assert re.search(r"Status +blocked.*short of memory", roust("eval", "status", evaluation).stdout, re.S)
    (wait,) = roust.json("eval", "status", evaluation)["waits"]
    assert (wait["type"], wait["missing"]) == ("NoRoom", 1) and wait["text"] in refusal.stderr

    roust("job", "stop", "hog")
    eventually(lambda: roust.json("job", "status", "web")["groups"]["app"]["healthy"])


@pytest.mark.parametrize(
    ("count", "policy"), [(1, ""), (13, NO_RESCHEDULE)], ids=["rescheduling", "for good"]
)
def test_a_failing_service_shows_the_cause_and_exits_1(roust, count, policy):
    file = roust.job_file("web", "exit 7", count=count, group=f"{SLOW_HEALTH}\n{policy}")
    assert 'task "main": Terminated: Exit Code: 7' in roust("job", "run", file, code=1).stderr
    assert "on version 1" in roust.run_job(count=count).stdout


def test_a_batch_job_returns_once_placed_or_with_2_if_it_cannot_be(roust):
    assert 'Job "sums" is placed.' in roust.run_job("sums", type="batch").stdout
    too_many = roust.job_file("more", type="batch", count=4, memory=900)
    assert "no room for 1 alloc of more.app" in roust("job", "run", too_many, code=2).stderr


def test_wait_goes_on_through_a_blocked_spell(roust):
    go = roust.folder / "go"
    file = roust.job_file("sums", until_exists(go), type="batch", count=4, memory=900)
    with roust.start("job", "run", "--wait", file) as run:
        run.expect("no room for 1 alloc")
        go.touch()
        assert run.finish() == 0
    assert "4 allocs succeeded" in run.output
    again = roust("job", "run", file).stdout
    assert "Nothing changed" in again and "first `roust job stop sums`" in again


def test_wait_exits_with_the_failed_tasks_code_and_forgets_earlier_runs(roust):
    file = roust.job_file(
        "sums", "exit $((NOMAD_ALLOC_INDEX * 7))", type="batch", count=2, group=NO_RESCHEDULE
    )
    assert "1 of 2 allocs failed" in roust("job", "run", "--wait", file, code=7).stderr
    roust("job", "stop", "sums")
    assert (
        "1 alloc succeeded"
        in roust("job", "run", "-wait", roust.job_file("sums", "true", type="batch")).stdout
    )


def test_scale_and_stop_return_once_the_work_is_done(roust):
    roust.run_job()
    assert "3 allocs on version 1" in roust("job", "scale", "web", 3).stdout
    roust("job", "scale", "web", "app", 2)
    assert roust.json("job", "status", "web")["groups"]["app"]["running"] == 2
    assert 'Job "web" is stopped.' in roust("job", "stop", "-yes", "-purge=false", "web").stdout
    assert [job["status"] for job in roust.json("job", "status")] == ["dead"]
    roust("job", "stop", "-purge=true", "web")
    assert roust.json("job", "status") == []


def test_detach_prints_the_evaluation_and_returns(roust):
    printed = roust("job", "run", "-detach", roust.job_file(memory=5000)).stdout
    assert re.fullmatch(r'Submitted version 0 of job "web" \(evaluation \w{8}\)\.\n', printed)


def test_iops_is_accepted_with_one_warning(roust):
    file = roust.job_file()
    file.write_text(file.read_text().replace("cpu = 10", "iops = 100"))
    (warning,) = roust("job", "run", file).stderr.splitlines()
    assert warning.startswith("Warning: ") and "iops" in warning and "no effect" in warning


def test_ctrl_c_stops_the_following_and_not_the_work(roust):
    with roust.start("job", "run", roust.job_file(group=SLOW_HEALTH)) as run:
        run.expect("1 running")
        run.process.send_signal(signal.SIGINT)
        assert run.finish() == 130
    assert "The work goes on" in run.output and "Traceback" not in run.output
    assert roust.json("job", "status", "web")["status"] == "running"


def test_following_ends_when_a_newer_version_takes_over(roust):
    with roust.start("job", "run", roust.job_file(group=SLOW_HEALTH)) as run:
        run.expect("1 running")
        roust("job", "scale", "--detach", "web", 2)
        assert run.finish() == 1
    assert "superseded by version 1" in run.output


def test_a_terminal_gets_live_progress_and_markup_stays_text(roust):
    with roust.start("job", "run", roust.job_file("[red]web[/b]"), terminal=True) as run:
        assert run.finish() == 0
    assert "━" in run.output and "\x1b[" in run.output
    assert "[red]web[/b].app[0]" in run.output


def test_escape_characters_in_task_events_are_shown_and_not_obeyed(roust):
    file = roust.job_file(type="batch", group=NO_RESCHEDULE)
    file.write_text(file.read_text().replace("/bin/sh", r"/no/\u001b[2Jsuch"))
    for command in (("job", "run", "--wait", file), ("alloc", "status", "web[0]")):
        with roust.start(*command, terminal=True) as run:
            run.finish()
        assert "[2Jsuch" in run.output and "\x1b[2J" not in run.output


def test_a_purge_asks_first_on_a_terminal(roust):
    roust.run_job()
    for answer, code, jobs_left in (("n", 1, 1), ("y", 0, 0)):
        with roust.start("job", "stop", "--purge", "web", terminal=True) as stop:
            stop.expect("[y/N]")
            stop.type(f"{answer}\n")
            assert stop.finish() == code
        assert len(roust.json("job", "status")) == jobs_left
