"""A plain process, run as the agent's user, with no isolation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from roust_protocol.model.drivers import RawExec


def command_line(
    config: dict[str, Any], expand: Callable[[str], str], folder: Path
) -> tuple[tuple[str, ...], Path]:
    """The arguments and the working folder. Relative paths start from the task's folder."""
    spec = msgspec.convert(config, RawExec)
    command = expand(spec.command)
    if "/" in command:
        command = str(folder / command)
    return (command, *map(expand, spec.args)), folder / expand(spec.work_dir)
