"""A daemon's settings: flags override the environment, which overrides its config file."""

import functools
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

import click
from msgspec.structs import replace

from roust_protocol.errors import quoted
from roust_protocol.model.declaration import Block, Declared, declared_fields

_Command = Callable[..., Any]


def configured(
    kind: type[Block], default_file: Path, without: tuple[str, ...] = ()
) -> Callable[[_Command], _Command]:
    """Gives the command a flag for each setting that has help, and passes it `config`."""
    settings = [field for field in declared_fields(kind) if field.field.help and field.name not in without]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_config(config: Path | None, **options: Any) -> Any:
            given = {setting.name: options.pop(setting.name) for setting in settings}
            base = read_config(config or default_file, kind) if config or default_file.exists() else kind()
            overrides = {
                name: _over(getattr(base, name), v) for name, v in given.items() if v not in (None, ())
            }
            return command(config=replace(base, **overrides), **options)

        decorated: _Command = with_config
        for setting in reversed(settings):
            decorated = _option(setting)(decorated)
        help = f"A config file in HCL.  [default: {default_file}, if there is one]"
        return click.option("--config", type=Path, envvar="ROUST_CONFIG", metavar="FILE", help=help)(
            decorated
        )

    return decorate


def host_name() -> str:
    return socket.gethostname().partition(".")[0].lower()


def read_config(path: Path, kind: type[Block]) -> Block:
    from roust_protocol.hcl import load_config

    return load_config(path, kind)


def _option(setting: Declared) -> Callable[[_Command], _Command]:
    flag, field, options = f"--{setting.name.replace('_', '-')}", setting.field, dict[str, Any]()
    if setting.type is bool:
        flag = f"{flag}/--no-{flag[2:]}"
    elif get_origin(setting.type) in (tuple, dict):
        options = {
            "multiple": True,
            "type": _pair if get_origin(setting.type) is dict else str,
            "metavar": "TEXT",
        }
    elif setting.type is not str:
        options = {"type": click.IntRange(int(field.minimum), int(field.maximum)), "metavar": "N"}
    help = field.help + (f"  [default: {setting.default}]" if setting.default else "")
    return click.option(
        flag, setting.name, default=None, envvar=f"ROUST_{setting.name.upper()}", help=help, **options
    )


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ValueError(f"{quoted(text)} is not KEY=VALUE")
    return key, value


def _over(from_file: object, given: Any) -> object:
    return from_file | dict(given) if isinstance(from_file, dict) else given
