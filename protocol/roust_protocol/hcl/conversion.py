"""The types of values: finding one that several share, and converting to it. A failure is a ValueError.

All of this walks whole values, so callers charge the budget for them first.
"""

import json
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
    if kinds <= {"list", "set", "tuple"}:
        return Type("set" if "set" in kinds and "list" not in kinds else "list", (unify(parts),))
    raise ValueError(f"a mix of {' and '.join(sorted(kinds))} has no common type")


def convert(value: Value, wanted: Type) -> Value:
    if value is None or wanted.kind == "any":
        return value
    match wanted.kind:
        case "list":
            return List(*_alike(as_list(value), wanted.parts[0], value))
        case "set":
            return set_of(*_alike(as_list(value), wanted.parts[0], value))
        case "map":
            entries = as_map(value)
            item, items = _alike(entries.values(), wanted.parts[0], value)
            return Map(item, zip(entries, items, strict=True))
        case "tuple":
            if isinstance(value, Uniform) or len(as_list(value)) != len(wanted.parts):
                raise ValueError(f"expected {len(wanted.parts)} item(s), written out in [ ]")
            return list(map(convert, as_list(value), wanted.parts))
        case "object":
            entries = as_map(value)
            if missing := [name for name in wanted.names if name not in entries]:
                raise ValueError(f"the key {quoted(missing[0])} is missing")
            fields = zip(wanted.names, wanted.parts, strict=True)
            return {name: convert(entries[name], part) for name, part in fields}
    return _CONVERTERS[wanted.kind](value)


def list_of(value: Value, item: Type = ANY) -> List:
    return List(*_alike(as_list(value), item, value))


def set_of(item: Type, items: Iterable[Value]) -> Set:
    return Set(item, sorted({identity(each): each for each in items}.values(), key=_rank))


def equal(left: Value, right: Value) -> bool:
    """Unlike ==, this holds that true is not 1, and that a list is not a tuple."""
    return left == right and type_of(left) == type_of(right)


def identity(value: Value) -> Hashable:
    """Tells values of one type apart."""
    return _spelling(value) if isinstance(value, list | dict) else value


def _alike(items: Iterable[Value], item: Type, collection: Value) -> tuple[Type, list[Value]]:
    """The items converted to one type, which they decide where `item` leaves it open."""
    if item == ANY and isinstance(collection, Uniform | Map):
        return collection.item, list(items)
    converted = [convert(each, item) for each in items]
    if item.kind in _CONVERTERS:
        return item, converted
    shared = unify(type_of(each) for each in converted if each is not None)
    return item if shared == ANY else shared, [convert(each, shared) for each in converted]


def _rank(item: Value) -> tuple[bool, str | bool | Decimal]:
    return item is None, item if isinstance(item, str | bool | Decimal) else _spelling(item)


def _spelling(value: Value) -> str:
    """Sorts collections as Nomad does in a set: as text, item by item."""
    match value:
        case None:
            return "~"
        case Map():
            return "{" + "".join(f"{_spelling(key)}:{_spelling(value[key])};" for key in sorted(value)) + "}"
        case dict():
            return _spelling([value[key] for key in sorted(value)])
        case list():
            return "[" + "".join(_spelling(item) + ";" for item in value) + "]"
        case str():
            return json.dumps(value, ensure_ascii=False)
    return as_string(value)
