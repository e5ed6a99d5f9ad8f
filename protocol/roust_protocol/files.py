"""The small private files that roust keeps: credentials and settings."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from roust_protocol.errors import RoustError

T = TypeVar("T")

FORMAT = 1


class _Versioned(msgspec.Struct):
    format: int
    content: msgspec.Raw


def roust_home() -> Path:
    """Where the CLI's context and the dev cluster's data are kept."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(os.environ.get("ROUST_HOME") or Path(state, "roust")).absolute()


def context_path(home: Path) -> Path:
    return home / "context.json"


def write_private(path: Path, data: bytes) -> None:
    """All or nothing, and readable by its owner alone."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # or a power cut could undo the rename
    finally:
        os.close(folder)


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
