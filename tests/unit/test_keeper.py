"""The keeper, as an agent sees it: real processes over the real socket."""

import asyncio
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import uvloop
from msgspec.structs import replace

from roust_agent.keeper import cgroups, journal
from roust_agent.keeper.client import KeeperClient
from roust_agent.keeper.folder import JOURNAL, LOG, SOCKET, keeper_pid
from roust_agent.keeper.messages import (
    Exited,
    Forget,
    Inventory,
    LogFiles,
    RunId,
    Signal,
    Start,
    Started,
    Stop,
    to_line,
)
from roust_agent.keeper.orphans import cut_power
from roust_protocol.errors import RoustError

ENV = {"PATH": "/usr/bin:/bin"}
WEB, OTHER = RunId("a1", "web", 0), RunId("a2", "other", 0)
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.01; done"

# Each line leaves a process that has slipped one more leash, and that appends its pid to a file.
SLEEPER = "sh -c 'echo $$ >> pids; exec sleep 600'"
SHED_MARKER = "ulimit -S -x unlimited"
FAMILY = f"""
    {SLEEPER} &
    ({SLEEPER} &)
    (setsid env -i {SLEEPER} &)
    (setsid sh -c "setsid \\"\\$@\\" & wait" - {SLEEPER} &)
    (set -m; {SHED_MARKER}; {SLEEPER} &)
"""
FAMILY_SIZE = 5


async def until(condition):
    async with asyncio.timeout(10):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def cgroup_of(pid):
    name = Path(f"/proc/{pid}/cgroup").read_text().partition("0::")[2].strip().rpartition("/")[2]
    return Path(cgroups.own_cgroup(), name)


class Agent:
    def __init__(self, home):
        self.home = home
        self.folder = home / ("long" * 30) / "keeper"  # longer than a socket address
        self.client = KeeperClient(self.folder)
        self.news = []
        self.task = None

    async def connect(self):
        self.news.clear()
        self.task = asyncio.create_task(self.client.run(self.news.append))
        return await self.hears(Inventory)

    async def disconnect(self):
        if self.task:
            self.task.cancel()
            await asyncio.wait([self.task])

    async def lose_keeper(self):
        """Kill the keeper alone, with no agent around to start another."""
        pid = keeper_pid(self.folder)
        os.kill(pid, signal.SIGSTOP)  # or it might leave by itself first
        await self.disconnect()
        os.kill(pid, signal.SIGKILL)
        await until(lambda: not alive(pid))

    def heard(self, kind, run=None):
        if self.task.done():
            self.task.result()
        return [news for news in self.news if isinstance(news, kind) and (not run or news.run == run)]

    async def hears(self, kind, run=None):
        news = (await until(lambda: self.heard(kind, run)))[0]
        self.news.remove(news)
        return news

    def order(self, script, run=WEB, **changes):
        logs = LogFiles(str(self.home / "logs" / run.task), 3, 1 << 20)
        return replace(Start(run, ("bash", "-c", script), ENV, str(self.home), logs), **changes)

    async def start(self, script, run=WEB, **changes):
        self.client.send(self.order(script, run, **changes))
        return await self.hears(Started, run)

    async def complete(self, script, run=WEB, **changes):
        self.client.send(self.order(script, run, **changes))
        return await self.hears(Exited, run)

    async def stop(self, run=WEB, timeout=5):
        self.client.send(Stop(run, signal.SIGTERM, timeout))
        return await self.hears(Exited, run)

    async def lines(self, name, count=1):
        path = self.home / name
        await until(lambda: path.exists() and path.read_text().count("\n") >= count)
        return path.read_text().splitlines()

    async def pids(self, count):
        return [int(line) for line in await self.lines("pids", count)]

    def go(self):
        (self.home / "go").touch()

    def rewrite_launch(self, **changes):
        records = journal.read(self.folder)
        journal.Journal(self.folder, records | {WEB: replace(records[WEB], **changes)})


@pytest.fixture
async def offline(tmp_path):
    agent = Agent(tmp_path)
    yield agent
    await agent.disconnect()
    cut_power(agent.folder)
    log = agent.folder / LOG
    assert not log.exists() or "Traceback" not in log.read_text()


@pytest.fixture
async def agent(offline):
    await offline.connect()
    return offline


@pytest.fixture
def with_cgroups():
    if not cgroups.own_cgroup():
        pytest.skip("needs a writable cgroup v2 tree")


@pytest.fixture
def without_cgroups(monkeypatch):
    monkeypatch.setenv("ROUST_CGROUPS", "off")


@pytest.fixture(params=["with_cgroups", "without_cgroups"])
def either_way(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def stranger():
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as process:
        yield process
        process.kill()


# Starting


async def test_a_task_reports_its_output_and_exit_code(either_way, agent):
    exited = await agent.complete("echo out; echo err >&2; exit 3")

    assert (exited.how, exited.code, exited.signal) == ("exited", 3, 0)
    assert exited.started_at == (await agent.hears(Started)).at <= exited.at
    assert (agent.home / "logs/web.stdout.0").read_text() == "out\n"
    assert (agent.home / "logs/web.stderr.0").read_text() == "err\n"


async def test_a_task_inherits_nothing(either_way, offline):
    hostile_parent = f"""
import os, resource, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 500))
os.dup2(0, 77)
os.execv(sys.executable, [sys.executable, "-m", "roust_agent.keeper", {str(offline.folder)!r}])
"""
    subprocess.run([sys.executable, "-c", hostile_parent], input=b"", capture_output=True, check=True)
    await offline.connect()

    task = psutil.Process((await offline.start("", argv=("sleep", "600"), logs=None)).pid)
    await until(lambda: task.status() == psutil.STATUS_SLEEPING)

    proc = Path(f"/proc/{task.pid}")
    assert task.environ() == ENV
    assert task.cwd() == str(offline.home)
    assert os.getsid(task.pid) == task.pid
    assert {fd.name: os.readlink(fd) for fd in (proc / "fd").iterdir()} == dict.fromkeys("012", os.devnull)
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    assert (int(status["SigIgn"], 16) | int(status["SigBlk"], 16)) & 0x7FFFFFFF == 0  # libc owns 32 and 33
    assert task.rlimit(resource.RLIMIT_NOFILE) == (200, 500)
    assert task.parent().rlimit(resource.RLIMIT_NOFILE) == (500, 500)
    assert task.ppid() == keeper_pid(offline.folder)


async def test_a_repeated_start_runs_nothing_and_is_answered_with_the_state(agent):
    script = f"echo ran >> runs; {WAIT_FOR_GO}"
    assert await agent.start(script) == await agent.start(script)
    agent.go()
    exited = await agent.hears(Exited)
    assert await agent.complete(script) == exited

    await agent.lose_keeper()

    assert (await agent.connect()).runs == (exited,)
    assert await agent.complete(script) == exited
    assert await agent.lines("runs") == ["ran"]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"argv": ("no-such-program",)}, "no-such-program: No such file or directory"),
        ({"env": {"PATH": "/nowhere"}}, "bash: No such file or directory"),
        ({"cwd": "/nowhere"}, "/nowhere: No such file or directory"),
        ({"argv": (os.devnull,)}, "/dev/null: Permission denied"),
        ({"argv": ("echo", "\0")}, "null byte"),
        ({"argv": ()}, "there is no command"),
        ({"logs": LogFiles("web", 1, 0)}, "logs need room"),
    ],
)
async def test_a_task_that_cannot_start_says_why(agent, changes, error):
    exited = await agent.complete("true", **changes)

    assert exited.how == "unstartable"
    assert error in exited.error
    assert not agent.heard(Started)


async def test_a_burst_of_tasks_all_run_and_leave_no_descriptor_open(either_way, agent):
    keeper = psutil.Process(keeper_pid(agent.folder))
    before = keeper.num_fds()

    for n in range(200):
        agent.client.send(agent.order(f"exit {n}", RunId("a", "t", n)))
    await until(lambda: len(agent.heard(Exited)) == 200)

    assert all((news.how, news.code) == ("exited", news.run.attempt) for news in agent.heard(Exited))
    assert keeper.num_fds() == before


async def test_a_keeper_short_of_descriptors_refuses_new_tasks_and_serves_the_rest(offline):
    command = ["bash", "-c", 'ulimit -n 64; exec "$@"', "-", sys.executable, "-m", "roust_agent.keeper"]
    subprocess.run([*command, offline.folder], input=b"", capture_output=True, check=True)
    await offline.connect()
    await offline.start("exec sleep 600")

    for n in range(40):
        offline.client.send(offline.order("exec sleep 600", RunId("a", "t", n)))

    assert "limit of 64 open files" in (await offline.hears(Exited)).error
    assert (await offline.stop()).how == "stopped"


# Stopping


async def test_a_stop_signals_the_main_process_alone(agent):
    await agent.start("sleep 600 & trap 'kill -USR1 $!; wait $!; exit $?' TERM; echo > ready; wait")
    await agent.lines("ready")

    exited = await agent.stop()

    assert (exited.how, exited.code) == ("stopped", 128 + signal.SIGUSR1)


async def test_a_signal_reaches_the_task_and_is_no_stop(agent):
    await agent.start("exec sleep 600")

    agent.client.send(Signal(WEB, 9999))
    agent.client.send(Signal(WEB, signal.SIGUSR2))

    exited = await agent.hears(Exited)
    assert (exited.how, exited.code, exited.signal) == ("exited", 128 + signal.SIGUSR2, signal.SIGUSR2)


async def test_a_repeated_stop_changes_nothing(agent):
    await agent.start(f"trap '' TERM; echo > ready; {WAIT_FOR_GO}")
    await agent.lines("ready")

    agent.client.send(Stop(WEB, signal.SIGTERM, 600))
    agent.client.send(Stop(WEB, signal.SIGKILL, 0))
    await agent.complete("true", OTHER)
    agent.go()

    exited = await agent.hears(Exited, WEB)
    assert (exited.how, exited.code) == ("stopped", 0)


async def test_a_run_stopped_before_its_start_never_starts(agent):
    stopped = await agent.stop()

    assert (stopped.how, stopped.started_at) == ("stopped", None)
    assert await agent.complete("true") == stopped


async def test_a_task_that_finished_just_before_its_stop_counts_as_exited(agent):
    started = await agent.start(WAIT_FOR_GO, logs=None)
    keeper = psutil.Process(keeper_pid(agent.folder))
    keeper.suspend()  # it will read the Stop before it notices the exit
    await until(lambda: keeper.status() == psutil.STATUS_STOPPED)
    agent.client.send(Stop(WEB, signal.SIGTERM, 5))
    agent.go()
    await until(lambda: not alive(started.pid))

    keeper.resume()

    exited = await agent.hears(Exited)
    assert (exited.how, exited.code) == ("exited", 0)


@pytest.mark.parametrize("ending", ["stopped", "exited"])
async def test_all_descendants_are_gone_before_the_exit_is_told(either_way, agent, ending):
    await agent.start(f"(setsid {SLEEPER} &); exec sleep 600", OTHER)
    [neighbour] = await agent.pids(1)
    await agent.start(FAMILY + WAIT_FOR_GO)
    family = (await agent.pids(1 + FAMILY_SIZE))[1:]

    agent.go() if ending == "exited" else agent.client.send(Stop(WEB, signal.SIGTERM, 5))

    assert (await agent.hears(Exited)).how == ending
    assert not any(map(alive, family))
    assert alive(neighbour)


@pytest.mark.parametrize("ending", ["stop", "power cut"])
async def test_a_cgroup_holds_what_sheds_both_marker_and_session(with_cgroups, agent, ending):
    started = await agent.start(f"({SHED_MARKER}; setsid {SLEEPER} &); exec sleep 600")
    [fugitive] = await agent.pids(1)
    cgroup = cgroup_of(started.pid)
    assert cgroup.name.startswith("roust-")
    (cgroup / "nested").mkdir()

    await agent.stop() if ending == "stop" else cut_power(agent.folder)

    assert not cgroup.exists()
    await until(lambda: not alive(fugitive))


async def test_cgroups_can_be_turned_off(without_cgroups, agent):
    started = await agent.start("exec sleep 600")

    assert Path(f"/proc/{started.pid}/cgroup").read_text() == Path("/proc/self/cgroup").read_text()


# Without an agent


async def test_a_task_and_its_output_and_exit_outlive_the_agent(agent):
    started = await agent.start(f"{WAIT_FOR_GO}; echo alone; exit 7")
    await agent.disconnect()
    assert (await agent.connect()).runs == (started,)
    await agent.disconnect()

    agent.go()
    await until(lambda: not keeper_pid(agent.folder))

    [exited] = (await agent.connect()).runs
    assert (exited.how, exited.code) == ("exited", 7)
    assert await agent.lines("logs/web.stdout.0") == ["alone"]


async def test_a_stop_escalates_without_the_agent(agent):
    started = await agent.start("trap '' TERM; echo > ready; exec sleep 600")
    await agent.lines("ready")
    asked_at = time.time()

    agent.client.send(Stop(WEB, signal.SIGTERM, 0.3))
    await agent.disconnect()
    await until(lambda: not alive(started.pid) and not keeper_pid(agent.folder))

    [exited] = (await agent.connect()).runs
    assert (exited.how, exited.signal) == ("stopped", signal.SIGKILL)
    assert exited.at >= asked_at + 0.3


async def test_only_an_exit_can_be_forgotten(agent):
    await agent.complete("true")
    started = await agent.start("exec sleep 600", OTHER)

    agent.client.send(Forget(WEB))
    agent.client.send(Forget(OTHER))
    assert await agent.start("exec sleep 600", OTHER) == started
    await agent.lose_keeper()

    assert [state.run for state in (await agent.connect()).runs] == [OTHER]


async def test_an_agent_that_reads_nothing_or_talks_nonsense_holds_nobody_up(agent, monkeypatch):
    long_named = RunId("a" * 10_000, "t", 0)
    monkeypatch.chdir(agent.folder)
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.settimeout(10)
        deaf.connect(SOCKET)
        deaf.sendall(b'{"type": "Levitate"}\n\xff\n' + to_line(Stop(long_named, signal.SIGTERM, 0)))
        await agent.hears(Exited, long_named)
        deaf.sendall(to_line(agent.order("true", long_named)) * 200)

        assert (await agent.complete("true")).how == "exited"

        with deaf.makefile("rb") as backlog:
            assert any(b'"how":"exited"' in line for line in backlog)


async def test_an_idle_keeper_never_wakes(agent):
    await agent.start("exec sleep 600")
    keeper = psutil.Process(keeper_pid(agent.folder))
    await until(lambda: keeper.status() == psutil.STATUS_SLEEPING)
    before = keeper.num_ctx_switches()

    await asyncio.sleep(0.6)

    assert keeper.num_ctx_switches() == before


# One keeper to a folder


async def test_agents_that_start_together_share_one_private_keeper(offline):
    agents = [offline, *(Agent(offline.home) for _ in range(3))]
    await asyncio.gather(*(agent.connect() for agent in agents))

    started = await offline.start("exec sleep 600")

    for agent in agents[1:]:
        assert await agent.hears(Started) == started
        await agent.disconnect()
    assert stat.S_IMODE(offline.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((offline.folder / SOCKET).stat().st_mode) == 0o600


def test_connecting_to_a_keeper_that_is_just_leaving_succeeds_under_uvloop(tmp_path):
    async def come_and_go(agent):
        for _ in range(10):
            assert (await agent.connect()).runs == ()
            await agent.disconnect()
        await until(lambda: not keeper_pid(agent.folder))

    uvloop.run(come_and_go(Agent(tmp_path)))


async def test_a_keeper_that_is_killed_while_it_starts_is_started_again(offline, tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nmkdir {tmp_path}/killed 2>&- && kill -9 $$\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))

    assert (await offline.connect()).runs == ()
    assert (tmp_path / "killed").exists()


async def test_a_keeper_that_cannot_start_says_why(offline):
    offline.folder.mkdir(parents=True)
    (offline.folder / JOURNAL).write_text('{"format": 2}\n')

    with pytest.raises(RoustError, match=r"cannot start: .*journal has format 2"):
        await offline.connect()

    (offline.folder / JOURNAL).unlink()


async def test_a_keeper_of_another_protocol_version_is_refused(offline, monkeypatch):
    monkeypatch.setattr("roust_agent.keeper.client.VERSION", 2)

    with pytest.raises(RoustError, match="speaks protocol 1 and this agent speaks 2"):
        await offline.connect()


# After the keeper's death


async def test_a_new_keeper_ends_the_orphans_of_a_dead_one(either_way, agent):
    started = await agent.start(FAMILY + "exec sleep 600")
    family = [started.pid, *await agent.pids(FAMILY_SIZE)]

    os.kill(keeper_pid(agent.folder), signal.SIGKILL)

    [exited] = (await agent.hears(Inventory)).runs
    assert (exited.how, exited.started_at) == ("vanished", started.at)
    assert not any(map(alive, family))


async def test_an_orphan_whose_pid_was_never_recorded_is_ended_too(either_way, agent):
    started = await agent.start("exec sleep 600")
    await agent.lose_keeper()
    path = agent.folder / JOURNAL
    path.write_bytes(path.read_bytes().partition(b',"pid"')[0])

    [exited] = (await agent.connect()).runs

    assert exited.how == "vanished"
    assert not alive(started.pid)


@pytest.mark.parametrize(
    ("ticks_earlier", "boot", "spared"),
    [(1, {}, True), (0, {"boot": "an earlier one"}, True), (0, {}, False)],
    ids=["reused pid", "same pid and start time after a reboot", "the very process"],
)
async def test_a_recorded_pid_is_signalled_only_if_it_is_the_same_process(
    agent, stranger, ticks_earlier, boot, spared
):
    await agent.start("exec sleep 600")
    await agent.lose_keeper()
    cut_power(agent.folder)
    start_ticks = int(Path(f"/proc/{stranger.pid}/stat").read_text().split()[21])
    agent.rewrite_launch(pid=stranger.pid, start_ticks=start_ticks - ticks_earlier, **boot)

    [exited] = (await agent.connect()).runs

    assert exited.how == "vanished"
    assert alive(stranger.pid) == spared


async def test_a_power_cut_kills_everything_and_records_nothing(either_way, agent):
    started = await agent.start(FAMILY + "exec sleep 600")
    family = [started.pid, *await agent.pids(FAMILY_SIZE)]
    await agent.disconnect()

    cut_power(agent.folder)

    assert keeper_pid(agent.folder) is None
    assert not any(map(alive, family))
    assert [state.how for state in (await agent.connect()).runs] == ["vanished"]


def test_a_power_cut_where_nothing_ever_ran_does_nothing(tmp_path):
    cut_power(tmp_path / "absent")

    assert keeper_pid(tmp_path / "absent") is None
    assert not (tmp_path / "absent").exists()


# Trouble with output and disks


async def test_all_output_is_in_the_files_before_the_exit_is_told(agent):
    program = "import fcntl, os; fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20); os.write(1, bytes(900_000))"
    started = await agent.start(f"{WAIT_FOR_GO}; exec {sys.executable} -c '{program}'")
    keeper = psutil.Process(keeper_pid(agent.folder))
    keeper.suspend()
    agent.go()
    await until(lambda: not alive(started.pid))

    keeper.resume()

    await agent.hears(Exited)
    assert (agent.home / "logs/web.stdout.0").stat().st_size == 900_000


async def test_a_chatty_task_starves_nobody(agent):
    await agent.start("exec yes", OTHER)
    await until(lambda: any((agent.home / "logs").glob("other.stdout.[1-9]*")))

    assert (await agent.complete("echo heard")).code == 0
    assert await agent.lines("logs/web.stdout.0") == ["heard"]
    assert (await agent.stop(OTHER)).how == "stopped"


async def test_a_full_log_disk_hangs_no_task_and_is_mentioned_once(agent):
    (agent.home / "logs").mkdir()
    (agent.home / "logs/web.stdout.0").symlink_to("/dev/full")

    assert (await agent.complete("head -c 1000000 /dev/zero")).code == 0
    assert (agent.folder / LOG).read_text().count("No space left") == 1


async def test_deleted_folders_hang_no_task(agent):
    await agent.start(f"echo first; {WAIT_FOR_GO}; head -c 1000000 /dev/zero")
    await agent.lines("logs/web.stdout.0")

    shutil.rmtree(agent.home / "logs")
    shutil.rmtree(agent.folder)
    agent.go()

    assert (await agent.hears(Exited)).code == 0


async def test_while_the_journal_cannot_be_written_nothing_starts_and_no_exit_is_told(agent):
    started = await agent.start(WAIT_FOR_GO)
    keeper = psutil.Process(keeper_pid(agent.folder))
    limits = keeper.rlimit(resource.RLIMIT_FSIZE)
    keeper.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))

    agent.client.send(agent.order("true", OTHER))
    agent.go()
    await until(lambda: not psutil.pid_exists(started.pid))
    await agent.disconnect()
    assert (await agent.connect()).runs == (started,)

    keeper.rlimit(resource.RLIMIT_FSIZE, limits)

    assert "cannot write its journal" in (await agent.hears(Exited, OTHER)).error
    assert await agent.hears(Exited, WEB) == journal.read(agent.folder)[WEB]
