"""`roust server` and `roust agent` as users run them, on loopback, with TLS."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from roust import Client, Unreachable
from roust_agent.folders import keeper_folder
from roust_agent.keeper.orphans import cut_power
from roust_cli.dev.layout import LOOPBACK, free_ports
from roust_protocol.files import context_path
from tests.cluster.harness import Tasks, alive, until

ROUST = str(Path(sys.executable).with_name("roust"))

# However busy the machine is, no node is taken for dead.
TIMINGS = {"heartbeat": "250ms", "node_silence": "90s", "idle_append": "250ms", "ping": "100ms"}


class Production(Tasks):
    """Members go by name, and keep their data in a folder of that name."""

    def __init__(self, folder, stack):
        super().__init__(folder / "out")
        self.folder = folder
        self.home = folder / "home"
        self.timings = dict(TIMINGS)
        self.tokens = {}
        self.processes = {}
        self.ports = {}
        self._stack = stack
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("ROUST_")} | {
            "ROUST_HOME": str(self.home)
        }

    def roust(self, *args, code=0, env=None, python=sys.executable):
        result = subprocess.run(
            [python, ROUST, *map(str, args)],
            env=self._env | (env or {}),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def options(self, name, role):
        config = self.folder / f"{name}.hcl"
        config.write_text(
            "timings {\n" + "".join(f'  {k} = "{v}"\n' for k, v in self.timings.items()) + "}\n"
        )
        common = ["--config", config, "--name", name, "--data-dir", self.folder / name]
        if role == "agent":
            return [*common, "--raw-exec"]
        port = self.ports.setdefault(name, self._new_port())
        return [*common, "--address", LOOPBACK, "--port", port, "--http-port", port + 2]

    def init(self, *command, name="server-1"):
        """With a command such as `restore FILE --keys KEYS`, that founds the cluster instead."""
        printed = self.roust(
            "cluster", *(command or ["init"]), *self.options(name, "server"), "--json"
        ).stdout
        self.tokens = json.loads(printed)

    def start(self, name, *args, token=None):
        """Names that begin with "server" are servers."""
        role = "server" if name.startswith("server") else "agent"
        token = token or self.tokens["server_token" if role == "server" else "node_token"]
        with self.log_file(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [ROUST, role, *map(str, (*self.options(name, role), *args))],
                env=self._env | {"ROUST_JOIN": token},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self.processes[name]

    async def up(self, servers=1, nodes=1):
        self.init()
        for name in [*(f"server-{n + 1}" for n in range(servers)), *(f"node-{n + 1}" for n in range(nodes))]:
            self.start(name)
        await self.connect()
        await self.settled(servers)
        await until(lambda: self._has_ready_nodes(nodes))
        return self

    async def connect(self):
        async def connected():
            with contextlib.suppress(Unreachable):
                return await self._stack.enter_async_context(
                    Client.connect(context_path(self.home), patience=60)
                )

        self.client = await until(connected)

    async def settled(self, servers):
        """Until that many servers are current, each with a copy of the log."""

        async def is_settled():
            health = await self.client.health()
            return len(health) == servers and all(s.current and s.holds_log for s in health) and health

        return await until(is_settled, 120)

    async def stop(self, name, number=signal.SIGTERM):
        """Returns its exit code."""
        process, children = self.processes[name], self.children(name) if name.startswith("server") else {}
        process.send_signal(number)
        await until(lambda: not any(alive(child.pid) for child in children.values()))
        return await self.exit_code(process)

    async def exit_code(self, process):
        await until(lambda: process.poll() is not None)
        return process.returncode

    def children(self, server):
        """Its "bus", "scheduler" and "gateway"."""
        found = {}
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.processes[server].pid).children():
                last_word = Path(["", *child.cmdline()][-1]).stem
                found["bus" if child.name() == "nats-server" else last_word] = child
        return found

    def log_file(self, name):
        return self.folder / f"{name}.log"

    def log(self, name):
        return self.log_file(name).read_text(errors="replace")

    def close(self):
        for name, process in self.processes.items():
            process.kill()
            process.wait()
            cut_power(keeper_folder(self.folder / name))
            print(f"--- {name}", *self.log(name).splitlines()[-25:], sep="\n")
        assert [name for name in self.processes if "Traceback" in self.log(name)] == []

    async def _has_ready_nodes(self, count):
        return sum(view.node.status == "ready" for view in await self.client.nodes()) == count

    def _new_port(self):
        return next(port for port in free_ports(len(self.ports) + 1) if port not in self.ports.values())
