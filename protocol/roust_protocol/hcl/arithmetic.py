"""Arithmetic that gives Nomad's digits: each result is rounded to 512 bits, then read back as the shortest
decimal that means those bits."""

import operator
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException
from fractions import Fraction

from roust_protocol.hcl.values import NUMBERS

_BITS = 512
_DIGITS = [Context(prec=digits) for digits in range(153, 157)]  # up to 153 digits always survive the bits


def binary(number: Decimal | Fraction) -> Fraction:
    """The nearest number that has 512 significant bits."""
    top, bottom = number.as_integer_ratio()
    shift = _BITS - top.bit_length() + bottom.bit_length()
    scaled = Fraction(top, bottom) * Fraction(2) ** shift
    if abs(scaled) >= 1 << _BITS:
        scaled, shift = scaled / 2, shift - 1
    return round(scaled) / Fraction(2) ** shift


def calculate(sign: str, left: Decimal, right: Decimal) -> Decimal:
    if sign == "/" and not right:
        raise ValueError("it divides by zero")
    try:
        return _shortest(binary(_OPERATIONS[sign](binary(left), binary(right))))
    except DecimalException:
        raise ValueError("its result is too large") from None


def _remainder(left: Fraction, right: Fraction) -> Fraction:
    return left - binary(right * int(binary(left / right))) if right else left


def _shortest(exact: Fraction) -> Decimal:
    for context in _DIGITS:
        number = context.divide(exact.numerator, exact.denominator)
        if binary(number) == exact:
            break
    return NUMBERS.plus(number)


_OPERATIONS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
}
