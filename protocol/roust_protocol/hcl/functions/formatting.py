"""format() and formatlist(), whose verbs are those of Go."""

import re
from decimal import Context, Decimal
from itertools import repeat

from roust_protocol.errors import quoted
from roust_protocol.hcl.arithmetic import binary
from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.functions.encoding import jsonencode
from roust_protocol.hcl.functions.strings import characters
from roust_protocol.hcl.values import NUMBERS, STRING, List, Value, as_bool, as_integer, as_number, as_string

_VERB = re.compile(
    r"%(?:%|(?P<flags>[-+# 0]*+)(?P<width>[0-9]{1,18})?(?:\.(?P<precision>[0-9]{0,18}))?"
    r"(?:\[(?P<position>[1-9][0-9]{0,8})\])?(?P<letter>[vtbdoxXeEfgGsq])?)"
)
_PREFIXES = {"b": "0b", "d": "", "o": "0", "x": "0x", "X": "0X"}
_EXACT = Context(prec=2000)  # holds every digit of a number's 512 bits
_VERB_STEPS = 5
_FRACTION_STEPS = 20


def format_(spec: str, *values: Value, budget: Budget) -> str:
    position = furthest = 0

    def filled(verb: re.Match[str]) -> str:
        nonlocal position, furthest
        budget.spend(_VERB_STEPS)
        if verb[0] == "%%":
            return "%"
        if not verb["letter"]:
            raise ValueError(f"{quoted(spec[verb.start() : verb.end() + 1])} is not a verb; write %% for a %")
        position = int(verb["position"] or position + 1)
        furthest = max(furthest, position)
        if position > len(values):
            raise ValueError(f"there is no value left for {quoted(verb[0])}")
        budget.weigh(values[position - 1])
        return _formatted(values[position - 1], verb, budget)

    text = _VERB.sub(filled, spec)
    if furthest < len(values):
        raise ValueError(f"it was given {len(values)} value(s), and {quoted(spec)} uses {furthest}")
    return text


def formatlist(spec: str, *values: Value, budget: Budget) -> List:
    lengths = {len(value) for value in values if isinstance(value, list)} or {1}
    if len(lengths) > 1:
        raise ValueError("the lists differ in length")
    count = lengths.pop()
    budget.spend(count * len(values))
    budget.spend_on_text(count * len(spec))
    columns = [value if isinstance(value, list) else repeat(value, count) for value in (spec, *values)]
    return List(STRING, (format_(spec, *row[1:], budget=budget) for row in zip(*columns, strict=True)))


def _formatted(value: Value, verb: re.Match[str], budget: Budget) -> str:
    letter, flags, width = verb["letter"], verb["flags"], int(verb["width"] or 0)
    precision = None if verb["precision"] is None else int(verb["precision"] or 0)
    budget.spend_on_text(width + (precision or 0))
    sign, zeros = "", "0" in flags
    if letter == "t":
        return as_string(as_bool(value))
    if letter == "v":
        if "#" in flags or not isinstance(value, str | Decimal):
            text = jsonencode(value)
        else:
            text = (
                value
                if isinstance(value, str)
                else "-" * value.is_signed() + _general(value.copy_abs(), None)
            )
    elif letter in "sq":
        text = "".join(characters(as_string(value), budget)[: precision or None])
        text = jsonencode(text) if letter == "q" else text
    else:
        number = as_number(value)
        sign = "-" if number < 0 else "+" if "+" in flags else " " if " " in flags else ""
        if letter in _PREFIXES:
            if not number and precision == 0:
                return ""
            sign += _PREFIXES[letter] if "#" in flags else ""
            text = format(abs(as_integer(number)), letter).zfill(precision or 0)
            zeros = zeros and precision is None and "-" not in flags
        else:
            budget.spend(_FRACTION_STEPS)
            text = _fractional(number.copy_abs(), letter.lower(), precision)
            text = text.upper() if letter.isupper() else text
    padding = ("0" if zeros else " ") * (width and width - len(characters(sign + text, budget)))
    if zeros and letter not in "vsq":
        return sign + padding + text
    return sign + text + padding if "-" in flags else padding + sign + text


def _fractional(number: Decimal, letter: str, precision: int | None) -> str:
    if letter == "g" and precision is None:
        return _general(number, None)
    exact = _EXACT.divide(*binary(number).as_integer_ratio())
    if letter == "g":
        return _general(exact, precision or 1)
    digits = 6 if precision is None else precision
    return f"{exact:.{digits}f}" if letter == "f" else _scientific(exact, digits)


def _general(number: Decimal, digits: int | None) -> str:
    number = number.normalize(Context(prec=digits) if digits else NUMBERS)
    if -4 <= number.adjusted() < (digits or 6):
        return f"{number:f}"
    return _scientific(number, len(number.as_tuple().digits) - 1)


def _scientific(number: Decimal, decimals: int) -> str:
    mantissa, exponent = f"{number:.{decimals}e}".split("e")
    return f"{mantissa}e{int(exponent) if number else 0:+03}"
