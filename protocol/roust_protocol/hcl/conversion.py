"""The types of values: finding one that several share, and converting to it. A failure is a ValueError.

All of this walks whole values, so callers charge the budget for them first.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal

from roust_protocol.errors import quoted
from roust_protocol.hcl.values import (
    ANY,
    BOOL,
    NUMBER,
    STRING,
    List,
    Map,
    Set,
    Type,
    Uniform,
    Value,
    as_bool,
    as_list,
    as_map,
    as_number,
    as_string,
)

_SIMPLE = {str: STRING, Decimal: NUMBER, bool: BOOL, type(None): ANY}
_CONVERTERS: dict[str, Callable[[Value], Value]] = {"string": as_string, "number": as_number, "bool": as_bool}


def type_of(value: Value) -> Type:
    if simple := _SIMPLE.get(type(value)):
        return simple
    if isinstance(value, Uniform | Map):
        return Type(type(value).__name__.lower(), (value.item,))
    if isinstance(value, list):
        return Type("tuple", tuple(map(type_of, value)))
    return object_type({name: type_of(item) for name, item in as_map(value).items()})


def object_type(fields: dict[str, Type]) -> Type:
    names = tuple(sorted(fields))
    return Type("object", tuple(fields[name] for name in names), names)


def unify(types: Iterable[Type]) -> Type:
    """The type to which all of these convert."""
    distinct = set(types)
    known = distinct - {ANY}
    kinds = {each.kind for each in known}
    if kinds <= _CONVERTERS.keys() and (STRING in known or len(known) == 1):
        return STRING if STRING in known else known.pop()
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ANY
    if ANY in distinct:  # a null fits anywhere, so nothing need be converted
        return ANY
    if kinds in ({"tuple"}, {"object"}) and len({(len(each.parts), each.names) for each in known}) == 1:
        columns = zip(*(each.parts for each in known), strict=True)
        return Type(kinds.pop(), tuple(map(unify, columns)), known.pop().names)
    parts = (part for each in known for part in each.parts)
    if kinds <= {"map", "object"}:
        return Type("map", (unify(parts),))
    if kinds == {"set", "tuple"}:
        return unify(each for each in known if each.kind == "set")
    if kinds <= {"list", "set", "tuple"}:
        return Type("set" if kinds == {"set"} else "list", (unify(parts),))
    raise ValueError(f"a mix of {' and '.join(sorted(kinds))} has no common type")


def convert(value: Value, wanted: Type) -> Value:
    """Where a collection's type says `any`, its items are converted to a type that they share."""
    if wanted.parts:
        wanted = _settled(wanted, {type_of(value)})
    return _converted(value, wanted)


def list_of(value: Value, item: Type = ANY) -> List:
    converted = convert(as_list(value), Type("list", (item,)))
    assert isinstance(converted, List)
    return converted


def set_of(item: Type, items: Iterable[Value]) -> Set:
    return Set(item, sorted({identity(each): each for each in items}.values(), key=_rank))


def equal(left: Value, right: Value) -> bool:
    """Unlike ==, this holds that true is not 1, and that a list is not a tuple."""
    return left == right and type_of(left) == type_of(right)


def identity(value: Value) -> Hashable:
    """Tells values of one type apart."""
    return _spelling(value) if isinstance(value, list | dict) else value


def _settled(wanted: Type, found: set[Type]) -> Type:
    """With each `any` replaced by what the values in its place share."""
    if wanted == ANY:
        return unify(found - {ANY})
    if wanted.kind not in ("tuple", "object"):
        inner = {part for each in found for part in each.parts}
        return Type(wanted.kind, tuple(_settled(item, inner) for item in wanted.parts))
    columns: defaultdict[str | int, set[Type]] = defaultdict(set)
    for each in found:
        for key, part in _keyed(each):
            columns[key].add(part)
    return Type(
        wanted.kind, tuple(_settled(part, columns[key]) for key, part in _keyed(wanted)), wanted.names
    )


def _keyed(whole: Type) -> Iterable[tuple[str | int, Type]]:
    return zip(whole.names, whole.parts, strict=True) if whole.names else enumerate(whole.parts)


def _converted(value: Value, wanted: Type) -> Value:
    if value is None or wanted.kind == "any":
        return value
    match wanted.kind, wanted.parts:
        case "list", [item]:
            return List(item, [_converted(each, item) for each in as_list(value)])
        case "set", [item]:
            return set_of(item, [_converted(each, item) for each in as_list(value)])
        case "map", [item]:
            return Map(item, [(key, _converted(each, item)) for key, each in as_map(value).items()])
        case "tuple", parts:
            if isinstance(value, Uniform) or len(as_list(value)) != len(parts):
                raise ValueError(f"expected {len(parts)} item(s), written out in [ ]")
            return list(map(_converted, as_list(value), parts))
        case "object", parts:
            entries = as_map(value)
            if missing := [name for name in wanted.names if name not in entries]:
                raise ValueError(f"the key {quoted(missing[0])} is missing")
            return {
                name: _converted(entries[name], part) for name, part in zip(wanted.names, parts, strict=True)
            }
    return _CONVERTERS[wanted.kind](value)


def _rank(item: Value) -> tuple[bool, str | bool | Decimal]:
    return item is None, item if isinstance(item, str | bool | Decimal) else _spelling(item)


def _spelling(value: Value) -> str:
    """Sorts collections as Nomad does in a set: as text, item by item."""
    match value:
        case None:
            return "~"
        case bool():
            return "T" if value else "F"
        case Map():
            return "{" + "".join(f"{_spelling(key)}:{_spelling(value[key])};" for key in sorted(value)) + "}"
        case dict():
            return _spelling([value[key] for key in sorted(value)])
        case list():
            return "[" + "".join(_spelling(item) + ";" for item in value) + "]"
        case str():
            return json.dumps(value, ensure_ascii=False)
    return as_string(value)
