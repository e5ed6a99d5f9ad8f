import re
import subprocess

from tests.cli.program import ROUST, eventually, until_exists

SECOND_TASK = 'task "side" {\ndriver = "raw_exec"\nconfig {\ncommand = "echo"\nargs = ["aside"]\n}\n}'


def test_stop_follows_its_evaluation_to_a_replacement_on_another_node(roust):
    roust.run_job()
    old = roust.json("alloc", "status", "web[0]")
    assert (old["name"], old["desired"], old["stopped_because"]) == ("web.app[0]", "run", None)

    printed = roust("alloc", "stop", old["id"][:8]).stdout
    new_id, new_node = re.search(r"replaced by alloc (\w+) on (node-\d)", printed).groups()
    assert new_node != old["node"]
    assert roust.json("eval", "status", re.search(r"evaluation (\w+)", printed)[1])["placed"] == 1

    status = roust("alloc", "status", old["id"]).stdout
    assert re.search(rf"^Node +{old['node']}$", status, re.M)
    assert re.search(r"^Desired +stop: operator asked for a stop$", status, re.M)
    assert re.search(rf"^Replacement +{new_id}$", status, re.M)
    assert re.search(r"Received.*Started.*Killed", status, re.S)
    assert re.search(rf"^Previous +{old['id'][:8]}$", roust("alloc", "status", "web[0]").stdout, re.M)


def test_stop_exits_2_if_the_replacement_has_no_room(roust):
    roust.run_job()
    for n in "123":
        roust("node", "eligibility", "--disable", f"node-{n}")
    assert "3 ineligible" in roust("alloc", "stop", "web[0]", code=2).stderr


def test_restart_and_signal_reach_the_task(roust):
    roust.run_job("web", "trap 'echo hung up' HUP; echo started; while true; do sleep 0.05; done")
    with roust.start("alloc", "logs", "-f", "--stdout", "web[0]") as logs:
        logs.expect("started\n")
        assert "Sent SIGHUP to web.app[0]" in roust("alloc", "signal", "-s", "hup", "web[0]").stdout
        logs.expect("hung up\n")
        assert 'did you mean "main"?' in roust.refuses("alloc", "restart", "web[0]", "mian")
        roust("alloc", "restart", "-task=main", "web[0]")
        logs.expect("hung up\nstarted\n")


def test_logs_are_raw_bytes_by_task_stream_and_tail(roust):
    script = r"seq 20000; printf '\033[1m\377' >&2"
    roust("job", "run", "--wait", roust.job_file("sums", script, type="batch", group=SECOND_TASK))

    def logs(*args):
        return roust("alloc", "logs", *args).stdout

    numbers = [f"{n}\n" for n in range(1, 20001)]
    assert logs("sums[0]", "main") == logs("-n", 30000, "sums[0]", "main") == "".join(numbers)
    assert logs("--tail", "sums[0]", "main") == "".join(numbers[-10:])
    assert logs("-tail", "-n=9000", "-f", "sums[0]", "main") == "".join(numbers[-9000:])
    assert logs("--stderr", "sums[0]", "main") == "\x1b[1m\udcff"
    assert logs("-job", "-task", "side", "sums") == "aside\n"
    assert "has several tasks" in roust.refuses("alloc", "logs", "-f", "sums[0]")


def test_following_logs_shows_both_streams_until_the_task_ends(roust):
    go = roust.folder / "go"
    roust.run_job("sums", f"echo early; {until_exists(go)}; echo late >&2", type="batch")
    with roust.start("alloc", "logs", "-f", "sums[0]") as logs:
        logs.expect("early\n")
        go.touch()
        assert logs.finish() == 0
    assert logs.output == "early\nlate\n"


def test_logs_are_quiet_when_their_reader_leaves(roust):
    roust.run_job("web", "seq 200000; exec sleep 600")
    eventually(lambda: roust("alloc", "logs", "-n", 1, "web[0]").stdout == "200000\n")
    pipeline = f"{ROUST} alloc logs -f 'web[0]' | head -1"
    result = subprocess.run(pipeline, shell=True, env=roust.env, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("1\n", "")
