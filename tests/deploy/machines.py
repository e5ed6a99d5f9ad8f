"""Machines made of namespaces, on a network that reaches nothing else."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.cluster.harness import alive
from tests.deploy.guide import ROOT

INSIDE = Path(__file__).with_name("inside")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# However the test ends, the kernel ends each namespace's first process, and with it all the others.
_UNSHARE = ["setpriv", "--pdeathsig", "KILL", "unshare", "--fork", "--kill-child", "--pid", "--mount-proc"]
_SUBNETS = {"server": 0, "node": 10, "workstation": 100}


def need_namespaces():
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    if not shutil.which("ip", path=SYSTEM_PATH):
        pytest.skip("iproute2 is not installed")
    if subprocess.run([*_UNSHARE, "--net", "true"], capture_output=True).returncode:
        pytest.skip("root may not make namespaces here")


def run(*command, stdin="", **options):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never true: {condition}"
        time.sleep(0.1)
    return value


class Namespaces:
    """`first` becomes their process 1, and prints a line when they are ready."""

    def __init__(self, first, env):
        self._env = env
        self._unshare = subprocess.Popen(
            [*_UNSHARE, "--net", "--uts", "--ipc", *first],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        assert self._unshare.stdout.readline(), "the namespaces could not be set up"
        (self.first,) = psutil.Process(self._unshare.pid).children()

    def run(self, script, stdin=""):
        enter = ["nsenter", "--target", str(self.first.pid), "--all", "--wd"]
        return run(*enter, "bash", "-euc", script, stdin=stdin, env=self._env, timeout=300)

    def ip(self, *commands):
        enter = ["nsenter", "--target", str(self.first.pid), "--net"]
        run(*enter, "ip", "-batch", "-", stdin="\n".join(commands), env={"PATH": SYSTEM_PATH})

    def wait_for(self, condition):
        self.run(f"until {condition}; do ((SECONDS < 60)); sleep 0.1; done")

    def cut_power(self):
        self._unshare.kill()
        self._unshare.wait()
        self._unshare.stdout.close()
        until(lambda: not alive(self.first.pid))


class Site(dict):
    """Machines by name, each made when it is first asked for. `server-1` is at 10.0.0.1.

    They share this machine's programs, with the effects of `deploy/install` and systemd stood in for.
    """

    def __init__(self, folder):
        self.folder = folder
        self._made = 0
        self._switch = Namespaces(["sh", "-c", "echo; exec sleep infinity"], {"PATH": SYSTEM_PATH})
        self._switch.ip("link add switch type bridge", "link set switch up")

    def __missing__(self, name):
        self._made += 1
        folder = self.folder / f"{self._made}-{name}"
        folder.mkdir()
        machine = self[name] = self.boot(name, folder)
        kind, _, number = name.partition("-")
        port, host = f"port{self._made}", _SUBNETS[kind] + int(number or 0)
        # A replacement has the old hardware address, which its neighbours still remember.
        card = f"eth0 address 02:00:00:00:00:{host:02x} netns {machine.first.pid}"
        self._switch.ip(f"link add {port} type veth peer {card}", f"link set {port} master switch up")
        machine.ip("link set lo up", f"address add 10.0.0.{host}/24 dev eth0", "link set eth0 up")
        return machine

    def boot(self, name, folder):
        env = {
            "PATH": f"{INSIDE / 'bin'}:{Path(sys.executable).parent}:{SYSTEM_PATH}",
            "HOME": str(folder),
            "ROUST_CGROUPS": "off",  # it would make them beneath this test's own
        }
        return Namespaces([INSIDE / "boot-plain", name, folder, ROOT / "deploy"], env)

    def lose(self, name):
        """With its disk."""
        self.pop(name).cut_power()

    def close(self):
        for machine in (*self.values(), self._switch):
            machine.cut_power()
        logs = {path: path.read_text(errors="replace") for path in sorted(self.folder.glob("*/*.log"))}
        for path, log in logs.items():
            print(f"--- {path.relative_to(self.folder)}", *log.splitlines()[-25:], sep="\n")
        assert [path for path, log in logs.items() if "Traceback" in log] == []

    def ask(self, command):
        return json.loads(self["workstation"].run(f"roust {command} --json"))

    def tasks(self):
        """The example job's shells, by node and process id."""
        return {
            (name, process.pid)
            for name, machine in self.items()
            for keeper in machine.first.children()
            if _is_keeper(keeper)
            for process in keeper.children()
        }


def _is_keeper(process):
    try:
        return "roust_agent.keeper" in process.cmdline()
    except psutil.NoSuchProcess:
        return False
