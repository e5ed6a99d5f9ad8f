"""Checking a job against what its declarations say: types, choices and ranges."""

import re
from collections.abc import Collection
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from roust_protocol.durations import format_duration
from roust_protocol.errors import did_you_mean, quoted
from roust_protocol.model.declaration import Block, Field, declared_fields
from roust_protocol.model.findings import FieldPath, Finding, Findings, subject_of

MAX_CONFIG_DEPTH = 16

_ANY_NUMBER = Field(minimum=-(2**53), maximum=2**53)
_UNUSABLE = re.compile("[\0\ud800-\udfff]")
_WORDS: dict[Any, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    tuple: "a list",
    dict: "a map",
    Any: "a string, number, boolean, list or map",
}
_PLAIN_DATA: dict[type, Any] = {
    **{kind: kind for kind in (str, bool, int, float, type(None))},
    list: tuple[Any, ...],
    tuple: tuple[Any, ...],
    dict: dict[str, Any],
}


@cache
def _shape(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind) or kind, get_args(kind)


def check_value(value: Any, kind: Any, field: Field, path: FieldPath, depth: int = 0) -> Findings:
    origin, args = _shape(kind)
    if origin is str and isinstance(value, str):
        if found := _UNUSABLE.search(value):
            cause = f"{subject_of(path)} holds U+{ord(found[0]):04X}, which no process can be given"
            yield Finding(path, cause, "remove that character")
    elif origin is Literal and isinstance(value, str):
        if value not in args:
            yield not_among(args, value, path)
    elif origin in (int, float) and type(value) in (int, origin):
        if not field.minimum <= value <= field.maximum:  # NaN too
            yield _out_of_range(value, field, path)
    elif origin is tuple and isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from check_value(item, args[0], field, (*path, index), depth)
    elif origin is dict and isinstance(value, dict) and all(isinstance(key, str) for key in value):
        for key, item in value.items():
            yield from check_value(key, str, field, path)
            yield from check_value(item, args[1], field, (*path, key), depth)
    elif origin is UnionType:
        if value is not None:
            yield from check_value(value, args[0], field, path)
    elif origin is Any and type(value) in _PLAIN_DATA:
        if depth < MAX_CONFIG_DEPTH:
            yield from check_value(value, _PLAIN_DATA[type(value)], _ANY_NUMBER, path, depth + 1)
        else:
            cause = f"{subject_of(path[:-depth])} is nested more than {MAX_CONFIG_DEPTH} deep"
            yield Finding(path[:-depth], cause, "flatten it", "malformed")
    elif type(value) is not origin:
        wanted = "a string" if origin is Literal else _WORDS.get(origin) or f"a {origin.__name__}"
        yield Finding(path, f"{subject_of(path)} must be {wanted}", level="malformed")
    elif isinstance(value, Block):
        for declared in declared_fields(kind):
            item = getattr(value, declared.name)
            if item is not declared.default:
                yield from check_value(item, declared.type, declared.field, (*path, declared.name))
                if declared.field.deprecated:
                    here = (*path, declared.name)
                    cause = f"{subject_of(here)} is deprecated"
                    yield Finding(here, cause, declared.field.deprecated, "warning")


def not_among(choices: Collection[str], value: str, path: FieldPath) -> Finding:
    cure = did_you_mean(value, choices) or "use " + " or ".join(map(quoted, choices))
    return Finding(path, f"{subject_of(path)} {quoted(value)} is not supported", cure)


def _out_of_range(value: float, field: Field, path: FieldPath) -> Finding:
    if not abs(value) < 2**63:
        return Finding(path, f"{subject_of(path)} is too large, or not a number", level="malformed")
    show = format_duration if field.duration else str
    cure = f"raise it to {show(field.minimum)} or more"
    if value > field.maximum:
        cure = f"lower it to {show(field.maximum)} or less"
    return Finding(path, f"{subject_of(path)} is {show(value)}, which is out of range", cure)
