"""A roust dev cluster, run by the `roust` program."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from typing import Any

from benchmarks.clusters.cluster import OVERSTATED, Cluster, Shape, program


class RoustCluster(Cluster):
    product = "roust"

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.env["ROUST_HOME"] = tempfile.mkdtemp(prefix="roust-")

    def run(self, *args: str) -> str:
        return subprocess.check_output([program("roust"), *args], env=self.env, text=True, timeout=120)

    def server_pids(self) -> list[int]:
        return [pid for member in self._members("server") for pid in member["pids"]]

    def node_pids(self) -> list[int]:
        return [pid for member in self._members("node") for pid in member["pids"]]

    def kill_leader(self) -> float:
        servers = self._members("server")
        self.env["NOMAD_ADDR"] = next(server["http"] for server in servers if not server["leader"])
        died = time.time()  # `dev kill` would take longer to start than a takeover lasts
        for pid in next(server["pids"] for server in servers if server["leader"]):
            os.kill(pid, signal.SIGKILL)
        return died

    def kill_node(self, name: str) -> None:
        self.run("dev", "kill", name)

    def _start(self) -> None:
        size = (f"--servers={self.shape.servers}", f"--nodes={self.shape.nodes}")
        self.run("dev", "up", *size, f"--node-cpu={OVERSTATED}", f"--node-memory={OVERSTATED}")
        self.env.update(json.loads(self.run("env", "--json")))
        if self.shape.simulated:
            self.run("dev", "simulate", str(self.shape.simulated), "--silent")

    def _stop(self) -> None:
        self.run("dev", "down")
        shutil.rmtree(self.env["ROUST_HOME"])

    def _members(self, role: str) -> list[dict[str, Any]]:
        return [member for member in json.loads(self.run("dev", "ps", "--json")) if member["role"] == role]
