"""`--json`: records with every field, defaults included, and with what a script could not work out."""

from functools import cache

import click
import msgspec

_DERIVED = ("name", "desired", "address", "up", "current", "needed", "spare")


def print_json(value: object, **related: object) -> None:
    """The related values become further fields of the record."""
    plain = extended(value, **related) if isinstance(value, msgspec.Struct) else _plain(value)
    click.echo(msgspec.json.format(msgspec.json.encode(plain)))


def extended(record: msgspec.Struct, **related: object) -> dict[str, object]:
    return _fields(record) | _plain_values(related)


def _plain(value: object) -> object:
    if isinstance(value, msgspec.Struct):
        return _fields(value)
    if isinstance(value, dict):
        return _plain_values(value)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _plain_values(values: dict[str, object]) -> dict[str, object]:
    return {key: _plain(value) for key, value in values.items()}


def _fields(record: msgspec.Struct) -> dict[str, object]:
    kind, config = type(record), record.__struct_config__
    tag = {config.tag_field: config.tag} if config.tag_field else {}
    wording = {"text": str(record)} if "__str__" in vars(kind) else {}
    return {**tag, **{name: _plain(getattr(record, name)) for name in _names(kind)}, **wording}


@cache
def _names(kind: type[msgspec.Struct]) -> tuple[str, ...]:
    return *(name for name in _DERIVED if isinstance(vars(kind).get(name), property)), *kind.__struct_fields__
