"""HCL's values, and its conversions between them. A conversion that cannot be made raises ValueError."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Context, Decimal, DecimalException
from typing import TypeAlias

from msgspec import Struct

from roust_protocol.errors import quoted

# A plain list is what HCL calls a tuple, and a plain dict an object: their items may differ in type.
Value: TypeAlias = str | bool | Decimal | list["Value"] | dict[str, "Value"] | None

# As many digits as Nomad prints. Bounded, so that no number is slow to print.
NUMBERS = Context(prec=156, Emax=400, Emin=-400)

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_RUN_OF_MARKS = re.compile(r"([^\w\x00-\x7f]{32})")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Type(Struct, frozen=True, cache_hash=True):
    kind: str  # its keyword, such as "string" or "list"
    parts: "tuple[Type, ...]" = ()  # a collection's one item type, or each of a tuple's or an object's
    names: tuple[str, ...] = ()  # an object's, sorted


STRING, NUMBER, BOOL, ANY = Type("string"), Type("number"), Type("bool"), Type("any")


class Uniform(list[Value]):
    """Items of one type. Only functions and typed variables make these."""

    def __init__(self, item: Type, items: Iterable[Value]) -> None:
        super().__init__(items)
        self.item = item


class List(Uniform):
    pass


class Set(Uniform):
    """Sorted, with no item twice."""


class Map(dict[str, Value]):
    def __init__(self, item: Type, entries: Iterable[tuple[str, Value]]) -> None:
        super().__init__(entries)
        self.item = item


def as_string(value: Value) -> str:
    match value:
        case str():
            return value
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value.normalize(NUMBERS):f}"
    raise mismatch("a string", value)


def as_number(value: Value) -> Decimal:
    if isinstance(value, Decimal):
        return value
    if not isinstance(value, str) or not _NUMBER.fullmatch(value):
        raise mismatch("a number", value)
    try:
        return NUMBERS.create_decimal(value)
    except DecimalException:
        raise ValueError(f"{quoted(value)} is too large") from None


def as_integer(value: Value) -> int:
    number = as_number(value)
    if number != int(number):
        raise mismatch("a whole number", value)
    return int(number)


def as_bool(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in _BOOLEANS:
        return _BOOLEANS[value]
    raise mismatch("true or false", value)


def as_list(value: Value) -> list[Value]:
    if isinstance(value, list):
        return value
    raise mismatch("a list in [ ]", value)


def as_ordered(value: Value) -> list[Value]:
    if isinstance(value, Set):
        raise ValueError("a set's items have no positions; make it a list with [for item in SET : item]")
    return as_list(value)


def as_map(value: Value) -> dict[str, Value]:
    if isinstance(value, dict):
        return value
    raise mismatch("a map in { }", value)


def composed(text: str) -> str:
    """HCL keeps all text with its accents composed."""
    if unicodedata.is_normalized("NFC", text):
        return text
    # In pieces, since the time to put a run of accents in order grows with the square of its length.
    return "".join([unicodedata.normalize("NFC", piece) for piece in _RUN_OF_MARKS.split(text)])


def plain(value: Value) -> Value:
    """Without the types that only the language cares about."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value


def mismatch(wanted: str, value: Value) -> ValueError:
    match value:
        case None:
            found = "null"
        case list():
            found = "a list"
        case dict():
            found = "a map"
        case str() if "${" in value[:200]:
            found = f"{quoted(value)}, which is text until the task starts; a variable is written var.NAME"
        case str():
            found = quoted(value)
        case _:
            found = as_string(value)
    return ValueError(f"expected {wanted}, found {found}")
