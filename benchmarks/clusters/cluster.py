"""What a workload or a test may do to a cluster of either product."""

import os
import shutil
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

OVERSTATED = 100_000  # a node's MHz and MB, so that a small machine never blocks a placement


@dataclass(frozen=True)
class Shape:
    servers: int = 1
    nodes: int = 3
    simulated: int = 0  # nodes that run nothing: 16 x 2000 MHz and 64 GB each, over 50 racks
    dev: bool = False  # the product's quickest way to one server and one node


def program(name: str) -> str:
    """The one that `make setup` put beside this Python, or else the one on PATH."""
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    if not found:
        raise FileNotFoundError(f"{name} is not installed; `make setup` installs it")
    return found


def bare_environment() -> dict[str, str]:
    """No inherited Nomad, Consul, Vault or proxy settings, and no check for new versions."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "CHECKPOINT_DISABLE": "1"}


class Cluster(ABC):
    """A context manager, which is entered once there is a leader and every node is ready."""

    product: str  # also the name of its CLI

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.env = bare_environment()  # what a CLI needs to reach it

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    @property
    def address(self) -> str:
        """The HTTP address of a live server."""
        return self.env["NOMAD_ADDR"]

    @property
    def token(self) -> str:
        return self.env.get("NOMAD_TOKEN", "")

    @abstractmethod
    def server_pids(self) -> list[int]: ...

    @abstractmethod
    def node_pids(self) -> list[int]:
        """The agents and their helper processes, without the tasks."""

    @abstractmethod
    def kill_leader(self) -> float:
        """Returns when it died."""

    @abstractmethod
    def kill_node(self, name: str) -> None:
        """As a power cut would: its agent and its tasks get SIGKILL."""

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...
