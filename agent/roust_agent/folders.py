"""What is where in a node's data folder. An alloc's part is laid out as Nomad's tasks expect it."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from roust_protocol.errors import RoustError, quoted
from roust_protocol.model.resource_rules import stays_inside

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

    def write_local(self, path: str, data: bytes) -> None:
        """Writes under `local`, whole or not at all. It follows no link, since a task may have left one."""
        if not stays_inside(path):
            raise RoustError(f"{quoted(path)} is not a file in the task's local folder")
        *folders, name = os.path.normpath(path).split("/")
        try:
            _write_beneath((str(self.alloc_root), self.name, "local", *folders), name, data)
        except OSError as error:
            raise RoustError(f"cannot write {quoted(path)} in the local folder: {error.strerror}") from None


def _write_beneath(folders: tuple[str, ...], name: str, data: bytes) -> None:
    with ExitStack() as opened:
        folder = None
        for step in folders:
            with suppress(FileExistsError):
                os.mkdir(step, dir_fd=folder)
            folder = os.open(step, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        draft = f".{os.urandom(8).hex()}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "wb") as file:
            file.write(data)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
