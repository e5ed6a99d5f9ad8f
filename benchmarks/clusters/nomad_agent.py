"""One `nomad agent` process, and all that it starts."""

import contextlib
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.clusters.cluster import bare_environment, program
from benchmarks.clusters.isolation import is_isolated

_MARKER = "ROUST_NOMAD_AGENT"  # inherited by all that an agent starts, so that orphans can be found


class Agent:
    def __init__(self, folder: Path, port: int, config: str, *flags: str) -> None:
        if not is_isolated():
            raise RuntimeError("Nomad is started only in private namespaces: call isolate() first")
        self.folder, self.port, self.address = folder, port, f"http://127.0.0.1:{port}"
        folder.mkdir()
        (folder / "agent.hcl").write_text(config)
        with (folder / "agent.log").open("wb") as log:
            self.process = subprocess.Popen(
                [program("nomad"), "agent", *flags, "-config", folder / "agent.hcl"],
                env=bare_environment() | {_MARKER: str(folder), "TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log_tail(self) -> str:
        return f"{self.folder.name}: {(self.folder / 'agent.log').read_text()[-1500:]}"

    def family(self) -> list[psutil.Process]:
        """The agent, each task's executor and log collector, and the tasks."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARKER) == str(self.folder):
                    found.append(process)
        return found

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        while family := self.family():  # a process may fork between the scan and the signal
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.02)
