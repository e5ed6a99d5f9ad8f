"""What is where in a node's data folder. An alloc's part is laid out as Nomad's tasks expect it."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from roust_protocol.errors import RoustError, quoted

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
        parts = PurePath(os.path.normpath(path)).parts
        if not parts or parts[0] in ("/", "//", ".."):
            raise RoustError(f"{quoted(path)} is not a file in the task's local folder")
        with ExitStack() as opened:
            folder = None
            for name in (str(self.alloc_root), self.name, "local", *parts[:-1]):
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            draft = f".{os.urandom(8).hex()}"
            with open(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "wb"
            ) as file:
                file.write(data)
            os.replace(draft, parts[-1], src_dir_fd=folder, dst_dir_fd=folder)
