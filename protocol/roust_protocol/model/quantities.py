"""Numbers with units, such as "4 GiB", as the attributes of devices have them."""

import re
from decimal import Decimal
from typing import NamedTuple

ORDERS = ("<", "<=", ">", ">=")  # the operators that compare them

_QUANTITY = re.compile(r"\s*([+-]?\d{1,30}(?:\.\d{1,30})?)\s*([A-Za-z/]*)\s*", re.ASCII)

_BYTES = {
    "B": 1,
    "kB": 1000,
    **{f"{prefix}B": 1000**power for power, prefix in enumerate("KMGTPE", 1)},
    **{f"{prefix}iB": 1024**power for power, prefix in enumerate("KMGTPE", 1)},
}
_UNITS: dict[str, tuple[str, int]] = {
    "": ("", 1),
    **{unit: ("size", scale) for unit, scale in _BYTES.items()},
    **{f"{unit}/s": ("rate", scale) for unit, scale in _BYTES.items()},
    **{unit: ("frequency", 1000**power) for power, unit in enumerate(("Hz", "kHz", "MHz", "GHz"))},
    **{unit: ("power", 1000**power) for power, unit in enumerate(("mW", "W", "kW", "MW", "GW"))},
}


class Quantity(NamedTuple):
    measures: str  # empty for a bare number
    amount: Decimal  # in the smallest unit


def quantity_in(text: str) -> Quantity | None:
    if (found := _QUANTITY.fullmatch(text)) and found[2] in _UNITS:
        measures, scale = _UNITS[found[2]]
        return Quantity(measures, Decimal(found[1]) * scale)
    return None


def unknown_unit_in(text: str) -> str:
    """The word after a number, if that is no unit."""
    found = _QUANTITY.fullmatch(text)
    return found[2] if found and found[2] not in _UNITS else ""
