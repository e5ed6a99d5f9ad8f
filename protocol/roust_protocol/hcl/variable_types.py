"""The type of a variable, as the function that converts a value to it."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from roust_protocol.errors import quoted
from roust_protocol.hcl.syntax import Call, Constant, Expression, ListOf, MapOf, Reference
from roust_protocol.hcl.values import Value, as_bool, as_list, as_map, as_number, as_string

Type = Callable[[Value], Value]


def as_is(value: Value) -> Value:
    return value


SIMPLE_TYPES: dict[str, Type] = {"string": as_string, "number": as_number, "bool": as_bool, "any": as_is}
_TYPES_OF_VALUES: dict[type, Type] = {
    str: as_string,
    Decimal: as_number,
    bool: as_bool,
    list: as_list,
    dict: as_map,
}


def convert(value: Value, kind: Type) -> Value:
    return None if value is None else kind(value)


def type_of(default: Value) -> Type:
    return _TYPES_OF_VALUES.get(type(default), as_is)


def read_type(expression: Expression) -> Type:
    match expression:
        case Reference(_, name, ()) if name in SIMPLE_TYPES:
            return SIMPLE_TYPES[name]
        case Call(_, "list", [element]):
            item = read_type(element)
            return lambda value: [convert(each, item) for each in as_list(value)]
        case Call(_, "set", [element]):
            item = read_type(element)
            return lambda value: _as_set([convert(each, item) for each in as_list(value)])
        case Call(_, "map", [element]):
            item = read_type(element)
            return lambda value: {key: convert(each, item) for key, each in as_map(value).items()}
        case Call(_, "tuple", [ListOf(_, elements)]):
            items = [read_type(element) for element in elements]
            return lambda value: _as_tuple(as_list(value), items)
        case Call(_, "object", [MapOf(_, entries)]):
            fields = {_field_name(key): read_type(element) for key, element in entries}
            return lambda value: _as_object(as_map(value), fields)
    cure = "write string, number, bool, list(T), set(T), map(T), tuple([T]) or object({name = T}), unquoted"
    raise expression.place.error("this is not a type", cure)


def _field_name(key: Expression) -> str:
    match key:
        case Constant(_, str(name)):
            return name
    raise key.place.error("an object's field needs a plain name", "write object({name = T})")


def _as_set(items: list[Value]) -> list[Value]:
    def rank(item: Value) -> tuple[bool, Any]:
        return (False, item) if isinstance(item, Decimal) else (True, str(item))

    return sorted({rank(item): item for item in items}.values(), key=rank)


def _as_tuple(items: list[Value], kinds: list[Type]) -> list[Value]:
    if len(items) != len(kinds):
        raise ValueError(f"expected a list of {len(kinds)}, found one of {len(items)}")
    return list(map(convert, items, kinds))


def _as_object(entries: dict[str, Value], fields: dict[str, Type]) -> dict[str, Value]:
    if missing := sorted(fields.keys() - entries.keys()):
        raise ValueError(f"the key {quoted(missing[0])} is missing")
    return {name: convert(entries[name], kind) for name, kind in fields.items()}
