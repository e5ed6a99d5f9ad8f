"""What is where in a node's data folder. An alloc's part is laid out as Nomad's tasks expect it."""

from pathlib import Path
from typing import NamedTuple

LOGS = "alloc/logs"  # in an alloc's folder
SECRETS = "secrets"  # in a task's


def keeper_folder(data_folder: Path) -> Path:
    return data_folder / "keeper"


class TaskFolders(NamedTuple):
    alloc_root: Path
    name: str

    @property
    def shared(self) -> Path:
        return self.alloc_root / "alloc"

    @property
    def task(self) -> Path:
        return self.alloc_root / self.name

    @property
    def log_prefix(self) -> Path:
        return self.alloc_root / LOGS / self.name

    def create(self) -> None:
        for folder in ("data", "logs", "tmp"):
            (self.shared / folder).mkdir(parents=True, exist_ok=True)
        for folder, mode in (("local", 0o777), ("tmp", 0o777), (SECRETS, 0o700)):
            (self.task / folder).mkdir(mode, parents=True, exist_ok=True)
