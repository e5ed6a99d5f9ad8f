"""Paths and files. A relative path starts at the caller's folder."""

import base64
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from glob import iglob
from pathlib import Path

from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import CHARACTERS_PER_STEP, Budget
from roust_protocol.hcl.conversion import set_of
from roust_protocol.hcl.functions.encoding import text_of
from roust_protocol.hcl.values import STRING, Set

_CHOICE = re.compile(r"\{([^{}]*)\}")
_FILE_STEPS = 10


def basename(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or path[:1] or "."


def dirname(path: str) -> str:
    return _clean(posixpath.dirname(path))


def abspath(path: str, *, folder: Path) -> str:
    return _clean(os.path.abspath(folder / path))


def pathexpand(path: str, *, folder: Path) -> str:
    if path.startswith("~") and path.partition("/")[0] != "~":
        raise ValueError("~ stands only for your own home; write another user's out")
    return _clean(os.path.expanduser(path)) if path.startswith("~") else path


def file(path: str, *, folder: Path, budget: Budget) -> str:
    return text_of(_read(path, folder, budget), quoted(path))


def filebase64(path: str, *, folder: Path, budget: Budget) -> str:
    return base64.b64encode(_read(path, folder, budget)).decode()


def fileexists(path: str, *, folder: Path) -> bool:
    try:
        mode = os.stat(_located(path, folder)).st_mode
    except FileNotFoundError:
        return False
    except OSError as error:
        raise ValueError(f"{quoted(path)} cannot be looked up ({error.strerror})") from None
    if not stat.S_ISREG(mode):
        raise ValueError(f"{quoted(path)} is not a regular file")
    return True


def fileset(path: str, pattern: str, *, folder: Path, budget: Budget) -> Set:
    root, names = _clean(str(folder / path)), []
    for choice in _choices(pattern.lstrip("/").replace("[^", "[!"), budget):
        if "**" in choice:  # iglob would search without end, and without a word
            start = os.path.dirname(re.split(r"[*?[]", choice)[0])
            for _, folders, files in os.walk(os.path.join(root, start), followlinks=True):
                budget.spend(_FILE_STEPS + len(folders) + len(files))
        for name in iglob(choice, root_dir=root, recursive=True, include_hidden=True):
            budget.spend(_FILE_STEPS)
            if os.path.isfile(os.path.join(root, name)):
                names.append(_clean(name))
    return set_of(STRING, names)


def _choices(pattern: str, budget: Budget) -> Iterator[str]:
    """The patterns that one with {a,b} stands for."""
    pending = [pattern]
    while pending:
        budget.spend(_FILE_STEPS + len(pattern := pending.pop()))
        if choice := _CHOICE.search(pattern):
            pending += [
                pattern[: choice.start()] + word + pattern[choice.end() :] for word in choice[1].split(",")
            ]
        else:
            yield pattern


def _clean(path: str) -> str:
    return posixpath.normpath(path).replace("//", "/")


def _located(path: str, folder: Path) -> str:
    return _clean(str(folder / pathexpand(path, folder=folder)))


def _read(path: str, folder: Path, budget: Budget) -> bytes:
    found = _located(path, folder)
    try:
        with open(found, "rb") as opened:
            data = opened.read((budget.left + 1) * CHARACTERS_PER_STEP)
    except OSError as error:
        cure = "a relative path starts at the working directory, not at the job file"
        raise ValueError(f"{quoted(found)} cannot be read ({error.strerror}); {cure}") from None
    budget.spend(_FILE_STEPS)
    budget.spend_on_text(len(data))
    return data
