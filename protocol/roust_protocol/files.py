"""The small private files that roust keeps: credentials and settings."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from roust_protocol.errors import RoustError

T = TypeVar("T")

FORMAT = 1


class Unwritable(RoustError):
    pass


class _Versioned(msgspec.Struct):
    format: int
    content: msgspec.Raw


def roust_home() -> Path:
    """Where the CLI's context and the dev cluster's data are kept."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(os.environ.get("ROUST_HOME") or Path(state, "roust")).absolute()


def context_path(home: Path) -> Path:
    return home / "context.json"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unwritable(
            f"cannot write {path}: {error.strerror}; check its disk, and who may write there"
        ) from None


def write_private(path: Path, data: bytes) -> None:
    """All or nothing, and readable by its owner alone."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    with writing(path), ExitStack() as clean_up:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        clean_up.callback(draft.unlink, missing_ok=True)
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        clean_up.callback(os.close, folder)
        os.fsync(folder)  # or a power cut could undo the rename


def write_json(path: Path, content: object) -> None:
    write_private(path, msgspec.json.format(msgspec.json.encode({"format": FORMAT, "content": content})))


def read_json(path: Path, kind: type[T]) -> T:
    try:
        versioned = msgspec.json.decode(path.read_bytes(), type=_Versioned)
        check_format(str(path), versioned.format, FORMAT)
        return msgspec.json.decode(versioned.content, type=kind)
    except OSError as error:
        raise RoustError(f"cannot read {path}: {error.strerror}") from None
    except msgspec.DecodeError as error:
        raise RoustError(f"{path} is damaged: {error}") from None


def check_format(what: str, found: int, newest: int) -> None:
    if found > newest:
        raise RoustError(f"{what} has format {found}, but this roust reads up to {newest}; upgrade roust")
