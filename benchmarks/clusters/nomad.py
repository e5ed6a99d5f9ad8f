"""A Nomad cluster, with raft on disk and raw_exec nodes, that can reach nothing. Call `isolate` first."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from benchmarks.clusters import nomad_config, nomad_simulated
from benchmarks.clusters.cluster import Cluster, Shape, program
from benchmarks.clusters.isolation import mount_points
from benchmarks.clusters.nomad_agent import Agent

_PATIENCE = 60


class NomadCluster(Cluster):
    """Clusters that run at the same time each need their own `number`, which picks their ports."""

    product = "nomad"

    def __init__(self, shape: Shape, *, acl: bool = False, number: int = 0) -> None:
        super().__init__(shape)
        self._acl = acl
        self._ports = iter(range(4646 + 100 * number, 4746 + 100 * number, 3))
        self._folder = Path(tempfile.mkdtemp(prefix="nomad-")).resolve()
        self._http = httpx.Client(trust_env=False, verify=False)  # loading certificates would be timed
        self._servers: list[Agent] = []
        self._nodes: list[Agent] = []

    def server_pids(self) -> list[int]:
        return [server.process.pid for server in self._servers]

    def node_pids(self) -> list[int]:
        nomad, everyone = program("nomad"), (process for node in self._nodes for process in node.family())
        return [process.pid for process in everyone if os.path.samefile(process.exe(), nomad)]

    def kill_leader(self) -> float:
        leader, died = self._leader(), time.time()
        leader.kill()
        self._servers.remove(leader)
        self.env["NOMAD_ADDR"] = self._servers[0].address
        return died

    def kill_node(self, name: str) -> None:
        next(node for node in self._nodes if node.folder.name == name).kill()

    def _start(self) -> None:
        ports = [next(self._ports) for _ in range(self.shape.servers)]
        server = nomad_config.server(ports, silent_nodes=bool(self.shape.simulated))
        client = nomad_config.client(ports)
        role = (client, "-dev") if self.shape.dev else (server,)
        for number, port in enumerate(ports, 1):
            self._servers.append(self._agent(f"server-{number}", port, *role))
        self.env["NOMAD_ADDR"] = self._servers[0].address
        leader = self._leader()
        if self._acl:
            self.env["NOMAD_TOKEN"] = str(uuid.uuid4())
            self._until("the first token", lambda: self._ask("acl/bootstrap", BootstrapSecret=self.token))
        for number in range(0 if self.shape.dev else self.shape.nodes):
            self._nodes.append(self._agent(f"node-{number + 1}", next(self._ports), client))
        self._until("the keyring", lambda: self._ask("operator/keyring/keys"))
        self._until("the nodes", lambda: self._ready_nodes() == self.shape.nodes)
        if self.shape.simulated:
            nomad_simulated.register(leader.port + nomad_config.RPC, self.shape.simulated)

    def _stop(self) -> None:
        self._http.close()
        for agent in self._nodes + self._servers:
            agent.kill()
        if mounts := [mount for mount in mount_points() if Path(mount).is_relative_to(self._folder)]:
            subprocess.run(["umount", "--lazy", *reversed(mounts)], check=True)
        shutil.rmtree(self._folder)

    def _agent(self, name: str, port: int, role: str, *flags: str) -> Agent:
        folder = self._folder / name
        return Agent(folder, port, nomad_config.common(folder, port, self._acl) + role, *flags)

    def _leader(self) -> Agent:
        address = self._until("a leader", lambda: self._ask("status/leader"))
        return next(s for s in self._servers if address == f"127.0.0.1:{s.port + nomad_config.RPC}")

    def _ready_nodes(self) -> int:
        ready = (node for node in self._ask("nodes") or [] if node["Status"] == "ready")
        return sum(node["Drivers"].get("raw_exec", {}).get("Healthy", False) for node in ready)

    def _ask(self, path: str, **body: str) -> Any:
        """The reply, or None while the server cannot answer."""
        method, url, headers = (
            "PUT" if body else "GET",
            f"{self.address}/v1/{path}",
            {"X-Nomad-Token": self.token},
        )
        with contextlib.suppress(httpx.HTTPError):
            return (
                self._http.request(method, url, headers=headers, json=body or None).raise_for_status().json()
            )
        return None

    def _until(self, what: str, probe: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + _PATIENCE
        while not (value := probe()):
            if time.monotonic() > deadline:
                logs = "\n".join(agent.log_tail() for agent in self._servers + self._nodes)
                raise TimeoutError(f"Nomad is still waiting for {what}\n{logs}")
            time.sleep(0.02)
        return value
