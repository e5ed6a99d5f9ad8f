"""HCL's values, and its conversions between them. A conversion that cannot be made raises ValueError."""

import re
from decimal import Context, Decimal, DecimalException
from typing import TypeAlias

from roust_protocol.errors import quoted

Value: TypeAlias = str | bool | Decimal | list["Value"] | dict[str, "Value"] | None

# Decimal, so that 0.1 + 0.2 reads "0.3" as it does in Nomad. Bounded, so that no number is slow to print.
NUMBERS = Context(prec=100, Emax=100, Emin=-100)

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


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


def as_map(value: Value) -> dict[str, Value]:
    if isinstance(value, dict):
        return value
    raise mismatch("a map in { }", value)


def equal(left: Value, right: Value) -> bool:
    """Unlike ==, this holds that true is not 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    return type(left) is type(right) and left == right


def mismatch(wanted: str, value: Value) -> ValueError:
    match value:
        case None:
            found = "null"
        case list():
            found = "a list"
        case dict():
            found = "a map"
        case str() if "${" in value:
            found = f"{quoted(value)}, which is text until the task starts; a variable is written var.NAME"
        case str():
            found = quoted(value)
        case _:
            found = as_string(value)
    return ValueError(f"expected {wanted}, found {found}")
