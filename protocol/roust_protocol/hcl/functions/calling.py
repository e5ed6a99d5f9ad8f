"""Checks and converts the arguments of a call, by the function's annotations."""

import inspect
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from msgspec import Struct

from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.conversion import list_of
from roust_protocol.hcl.values import (
    List,
    Value,
    as_integer,
    as_list,
    as_map,
    as_number,
    as_string,
    composed,
    mismatch,
)

_CALL_STEPS = 3
_PICKERS = {"element", "index", "length", "lookup"}  # they walk no collection, so a loop may use them freely


def _as_int64(value: Value) -> int:
    if not -(2**63) <= (number := as_integer(value)) < 2**63:
        raise mismatch("a whole number that fits in 64 bits", value)
    return number


_CONVERTERS: dict[object, Callable[[Value], Any]] = {
    str: as_string,
    Decimal: as_number,
    int: _as_int64,
    list[str]: lambda value: [as_string(item) for item in as_list(value)],
    list[Value]: as_list,
    dict[str, Value]: as_map,
    List: list_of,
    Value: lambda value: value,
}


class Function(Struct, frozen=True):
    name: str
    run: Callable[..., Value]
    parameters: list[inspect.Parameter]
    keywords: list[str]
    least: int
    most: int | None

    def call(self, arguments: list[Value], budget: Budget, folder: Path | None) -> Value:
        budget.spend(_CALL_STEPS + len(arguments))
        if len(arguments) < self.least or (self.most is not None and len(arguments) > self.most):
            raise ValueError(f"it was given {len(arguments)} argument(s); write {self._usage()}")
        if "folder" in self.keywords and folder is None:
            cure = "pass the text in a variable, or submit the file with `roust job run`"
            raise ValueError(f"file functions are turned off here; {cure}")
        picks = self.name in _PICKERS
        budget.weigh(*(each for each in arguments if not (picks and isinstance(each, list | dict))))
        given = {"budget": budget, "folder": folder}
        parameters = chain(self.parameters, repeat(self.parameters[-1])) if self.parameters else ()
        result = self.run(*map(_converted, arguments, parameters), **{k: given[k] for k in self.keywords})
        if not picks:
            budget.weigh(result)
        return composed(result) if isinstance(result, str) and not picks else result

    def _usage(self) -> str:
        words = [p.name.upper() + "..." * (p.kind is p.VAR_POSITIONAL) for p in self.parameters]
        return f"{self.name}({', '.join(words)})"


@cache
def load(module: str, name: str) -> Function:
    functions = vars(import_module(f"{__package__}.{module}"))
    run = functions.get(name + "_") or functions[name]  # with the _ where Python has the name
    declared = inspect.signature(run).parameters.values()
    parameters = [p for p in declared if p.kind is not p.KEYWORD_ONLY]
    single = [p for p in parameters if p.kind is not p.VAR_POSITIONAL]
    keywords = [p.name for p in declared if p.kind is p.KEYWORD_ONLY]
    least = sum(p.default is p.empty for p in single)
    return Function(name, run, parameters, keywords, least, len(single) if single == parameters else None)


def _converted(argument: Value, parameter: inspect.Parameter) -> Any:
    try:
        return _CONVERTERS[parameter.annotation](argument)
    except ValueError as error:
        raise ValueError(f"{parameter.name.upper()}: {error}") from None
