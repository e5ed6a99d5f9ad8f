import math
import string
from collections.abc import Callable
from decimal import Decimal

from roust_protocol.errors import quoted
from roust_protocol.hcl.values import NUMBERS, Value, as_number, mismatch

_DIGITS = string.digits + string.ascii_letters
_MAX_DIGITS = 1400  # more than any number in range has, even in binary


def abs_(number: Decimal) -> Decimal:
    return number.copy_abs()


def ceil(number: Decimal) -> Decimal:
    return Decimal(math.ceil(number))


def floor(number: Decimal) -> Decimal:
    return Decimal(math.floor(number))


def signum(number: int) -> Decimal:
    return Decimal((number > 0) - (number < 0))


def max_(number: Decimal, *others: Decimal) -> Decimal:
    return max([number, *others])


def min_(number: Decimal, *others: Decimal) -> Decimal:
    return min([number, *others])


def log(number: Decimal, base: Decimal) -> Decimal:
    return _in_floats(math.log, number, base)


def pow_(number: Decimal, power: Decimal) -> Decimal:
    return _in_floats(math.pow, number, power)


def parseint(text: Value, base: int) -> Decimal:
    if not isinstance(text, str):
        raise mismatch("a string", text)
    if not 2 <= base <= len(_DIGITS):
        raise ValueError(f"the base must be from 2 to {len(_DIGITS)}")
    digits = text[1:] if text.startswith(("+", "-")) else text
    digits = digits.lower() if base <= 36 and digits.isascii() else digits
    if not digits or len(digits) > _MAX_DIGITS or not set(digits) <= set(_DIGITS[:base]):
        raise ValueError(f"{quoted(text)} is not a whole number in base {base}")
    number = 0
    for digit in digits:
        number = number * base + _DIGITS.index(digit)
    return as_number(str(-number if text[0] == "-" else number))


def _in_floats(function: Callable[[float, float], float], left: Decimal, right: Decimal) -> Decimal:
    try:
        result = function(float(left), float(right))
    except (ArithmeticError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError("the result is too large, or is not a real number")
    return NUMBERS.create_decimal(repr(result))
