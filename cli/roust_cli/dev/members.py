"""The dev cluster's members, and the detached processes that they consist of."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct

from roust_agent.folders import keeper_folder
from roust_agent.keeper.folder import keeper_pid
from roust_agent.keeper.orphans import cut_power
from roust_agent.keeper.processes import inspect
from roust_protocol.errors import RoustError

_POLL = 0.002


class Process(Struct, frozen=True):
    command: tuple[str, ...]
    config: str  # its last argument, which also tells it from a stranger that has been given its pid

    @property
    def log(self) -> Path:
        return Path(self.config).with_suffix(".log")

    @property
    def pid(self) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            pid = int(self._pid_file.read_text())
            if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(os.fsencode(self.config) + b"\0"):
                return pid
        return None

    def start(self) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            child = subprocess.Popen(
                [*self.command, self.config],
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._pid_file.write_text(str(child.pid))
        return child

    def kill(self) -> None:
        """Returns once it is gone."""
        if (pid := self.pid) is None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        while (process := inspect(pid)) and not process.dead:
            time.sleep(_POLL)

    def failure(self) -> RoustError:
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        return RoustError(f"a process of the dev cluster exited; {self.log} ends with:\n{last_lines}")

    @property
    def _pid_file(self) -> Path:
        return Path(self.config).with_suffix(".pid")


class Member(Struct, frozen=True):
    name: str
    role: Literal["server", "node"]
    processes: tuple[Process, ...]
    nodes: tuple[str, ...] = ()  # the names under which it joins
    data_folder: str = ""  # if it runs tasks
    http: str | None = None  # a server's gateway

    @property
    def pids(self) -> list[int]:
        keeper = keeper_pid(keeper_folder(Path(self.data_folder))) if self.data_folder else None
        return [pid for pid in (*(process.pid for process in self.processes), keeper) if pid]

    def kill(self) -> None:
        """A power cut."""
        for process in reversed(self.processes):
            process.kill()
        if self.data_folder:
            cut_power(keeper_folder(Path(self.data_folder)))
