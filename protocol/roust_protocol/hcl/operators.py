"""What each operator does. Operands that do not suit it raise ValueError."""

import operator
from decimal import Decimal

from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.conversion import equal
from roust_protocol.hcl.values import NUMBERS, Value, as_bool, as_number

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ON_WHOLE_NUMBERS = {
    "+": NUMBERS.add,
    "-": NUMBERS.subtract,
    "*": NUMBERS.multiply,
    "/": NUMBERS.divide,
    "%": NUMBERS.remainder,
}
_FRACTION_STEPS = 40


def unary(sign: str, operand: Value, budget: Budget) -> Value:
    _pay_for_reading(operand, budget)
    return not as_bool(operand) if sign == "!" else as_number(operand).copy_negate()


def binary(sign: str, left: Value, right: Value, budget: Budget) -> Value:
    if sign in ("==", "!="):
        budget.weigh(left, right)
        return equal(left, right) == (sign == "==")
    _pay_for_reading(left, budget)
    _pay_for_reading(right, budget)
    if sign in ("&&", "||"):
        return (all if sign == "&&" else any)([as_bool(left), as_bool(right)])
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign](as_number(left), as_number(right)))
    return calculate(sign, as_number(left), as_number(right), budget)


def calculate(sign: str, left: Decimal, right: Decimal, budget: Budget) -> Decimal:
    if _is_small_whole(left) and _is_small_whole(right) and (right or sign not in "/%"):
        result = _ON_WHOLE_NUMBERS[sign](left, right)
        if result == result.to_integral_value():
            return result or Decimal(0)  # never -0
    from roust_protocol.hcl import arithmetic

    budget.spend(_FRACTION_STEPS)
    return arithmetic.calculate(sign, left, right)


def _pay_for_reading(operand: Value, budget: Budget) -> None:
    if isinstance(operand, str):
        budget.spend_on_text(len(operand))


def _is_small_whole(number: Decimal) -> bool:
    return number.adjusted() < 50 and number == number.to_integral_value()
