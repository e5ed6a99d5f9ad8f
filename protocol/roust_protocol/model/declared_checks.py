"""Checking a block against what its declarations say: types, choices, ranges, and what roust lacks.

The leader does this for every submission, so each field's check is put together once.
"""

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, Literal

from msgspec import NODEFAULT, structs

from roust_protocol.durations import format_duration
from roust_protocol.errors import did_you_mean, quoted
from roust_protocol.model.declaration import Block, Declared, Field, declared_fields, noun_of, shape_of
from roust_protocol.model.findings import FieldPath, Finding, Report, subject_of

MAX_CONFIG_DEPTH = 16

Check = Callable[[Any, FieldPath, Report], None]

WORDS: dict[Any, str] = {
    str: "a string",
    Literal: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    tuple: "a list",
    dict: "a map",
    Any: "a string, number, boolean, list or map",
}

_ANY_NUMBER = Field(minimum=-(2**53), maximum=2**53)
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


def check_block(kind: type[Block], block: object, path: FieldPath, report: Report) -> None:
    if not isinstance(block, Block) or type(block) is not kind:
        _wrong_type(kind, path, report)
        return
    for value, (name, default, check) in zip(structs.astuple(block), _plan(kind), strict=False):
        if value is not default:
            check(value, (*path, name), report)


def unsupported(declared: Declared, noun: str, path: FieldPath, value: object = None) -> Finding:
    field = declared.field
    subject = f"{quoted(declared.hcl.split()[-1])} in {noun}"
    if field.only and isinstance(value, str):
        subject = f"{declared.hcl} {quoted(value)}"
    cause = f"{subject} is not supported" + " yet" * bool(field.later)
    return Finding(path, cause, field.later or field.never, "lacking")


def not_among(choices: Collection[str], value: str, path: FieldPath) -> Finding:
    cure = did_you_mean(value, choices) or "use " + " or ".join(map(quoted, choices))
    return Finding(path, f"{subject_of(path)} {quoted(value)} is not supported", cure)


@cache
def _plan(kind: type[Block]) -> tuple[tuple[str, Any, Check], ...]:
    return tuple((d.name, d.default, field_check(d, noun_of(kind))) for d in declared_fields(kind))


def field_check(declared: Declared, noun: str) -> Check:
    """For a field of the block that messages call `noun`."""
    field, default, check_type = declared.field, declared.default, _type_check(declared.type, declared.field)

    def check_supported(value: Any, path: FieldPath, report: Report) -> None:
        changes_nothing = value == default or (value == [] and not default)
        if not changes_nothing and (not field.only or value in field.only):
            many = declared.block and isinstance(value, tuple | list)
            for here in ((*path, index) for index in range(len(value))) if many else [path]:
                report.add(unsupported(declared, noun, here, value))
        if changes_nothing or field.later:  # what a planned block holds may be refused for good
            check_type(value, path, report)

    def check_deprecated(value: Any, path: FieldPath, report: Report) -> None:
        check_type(value, path, report)
        if value != default:
            report.add(Finding(path, f"{subject_of(path)} is deprecated", field.deprecated, "warning"))

    def check_required(value: Any, path: FieldPath, report: Report) -> None:
        if value == "":
            report.add(Finding(path, f"{noun} has no {declared.hcl}", "set it"))
        else:
            check_type(value, path, report)

    if field.later or field.never:
        return check_supported
    if field.deprecated:
        return check_deprecated
    return check_required if default is NODEFAULT and not field.label else check_type


def _type_check(kind: Any, field: Field) -> Check:
    origin, args = shape_of(kind)
    if origin is tuple:
        return _list_check(_type_check(args[0], field))
    if origin is dict:
        return _map_check(_type_check(args[1], field))
    if origin is Literal:
        return _choice_check(args, [choice for choice in args if choice not in field.only])
    if origin in (int, float):
        return _number_check(origin, field)
    plain: dict[Any, Check] = {str: _check_string, bool: _check_bool, Any: _check_data}
    return plain.get(origin) or (lambda value, path, report: check_block(origin, value, path, report))


def _list_check(check_item: Check) -> Check:
    def check(value: Any, path: FieldPath, report: Report) -> None:
        if not isinstance(value, tuple | list):
            _wrong_type(tuple, path, report)
            return
        for index, item in enumerate(value):
            check_item(item, (*path, index), report)

    return check


def _map_check(check_item: Check) -> Check:
    def check(value: Any, path: FieldPath, report: Report) -> None:
        if not isinstance(value, dict):
            _wrong_type(dict, path, report)
            return
        for key, item in value.items():
            if not isinstance(key, str):
                _wrong_type(dict, path, report)
                return
            _check_string(key, path, report)
            check_item(item, (*path, key), report)

    return check


def _choice_check(choices: Collection[str], offered: Collection[str]) -> Check:
    def check(value: Any, path: FieldPath, report: Report) -> None:
        if not isinstance(value, str):
            _wrong_type(str, path, report)
        elif value not in choices:
            report.add(not_among(offered, value, path))

    return check


def _number_check(kind: type[float], field: Field) -> Check:
    def check(value: Any, path: FieldPath, report: Report) -> None:
        if type(value) is not kind and type(value) is not int:
            _wrong_type(kind, path, report)
        elif not field.minimum <= value <= field.maximum:  # NaN too
            report.add(_out_of_range(value, field, path))

    return check


_check_any_number = _number_check(float, _ANY_NUMBER)


def _check_string(value: Any, path: FieldPath, report: Report) -> None:
    if not isinstance(value, str):
        _wrong_type(str, path, report)
    elif found := _UNUSABLE.search(value):
        cause = f"{subject_of(path)} holds U+{ord(found[0]):04X}, which no process can be given"
        report.add(Finding(path, cause, "remove that character"))


def _check_bool(value: Any, path: FieldPath, report: Report) -> None:
    if not isinstance(value, bool):
        _wrong_type(bool, path, report)


def _check_data(value: Any, path: FieldPath, report: Report, depth: int = 0) -> None:
    def check_item(item: Any, path: FieldPath, report: Report) -> None:
        _check_data(item, path, report, depth + 1)

    if isinstance(value, str):
        _check_string(value, path, report)
    elif depth >= MAX_CONFIG_DEPTH:
        cause = f"{subject_of(path[:-depth])} is nested more than {MAX_CONFIG_DEPTH} deep"
        report.add(Finding(path[:-depth], cause, "flatten it", "malformed"))
    elif isinstance(value, tuple | list):
        _list_check(check_item)(value, path, report)
    elif isinstance(value, dict):
        _map_check(check_item)(value, path, report)
    elif type(value) in (int, float):
        _check_any_number(value, path, report)
    elif value is not None and not isinstance(value, bool):
        _wrong_type(Any, path, report)


def _wrong_type(kind: Any, path: FieldPath, report: Report) -> None:
    wanted = WORDS.get(kind) or f"a {kind.__name__}"
    report.add(Finding(path, f"{subject_of(path)} must be {wanted}", level="malformed"))


def _out_of_range(value: float, field: Field, path: FieldPath) -> Finding:
    if not abs(value) < 2**63:
        return Finding(path, f"{subject_of(path)} is too large, or not a number", level="malformed")
    show = format_duration if field.duration else str
    cure = f"raise it to {show(field.minimum)} or more"
    if value > field.maximum:
        cure = f"lower it to {show(field.maximum)} or less"
    return Finding(path, f"{subject_of(path)} is {show(value)}, which is out of range", cure)
