"""Variables: what a job file declares, and the values given to them from outside."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from roust_protocol.errors import Problem, SpecError, did_you_mean, quoted
from roust_protocol.hcl.evaluator import Evaluator, Outcome
from roust_protocol.hcl.names import check_labels, plain_attributes, unknown_name
from roust_protocol.hcl.parser import parse_file, parse_value
from roust_protocol.hcl.source import Place, blaming, read_text
from roust_protocol.hcl.syntax import Attribute, Body, Constant, Expression, too_deep
from roust_protocol.hcl.values import Value, as_map, as_number
from roust_protocol.hcl.variable_types import SIMPLE_TYPES, Type, as_is, convert, read_type, type_of

_ENVIRONMENT_PREFIX = "NOMAD_VAR_"
_SETTINGS = ("type", "default", "description")

_Given = Attribute[Expression] | Attribute[str]  # text is read once the variable's type is known


class _Variable(Struct, frozen=True):
    place: Place
    settings: dict[str, Attribute[Expression]]


def resolve_variables(
    file: Body[Expression],
    flags: Mapping[str, str],
    files: Sequence[Path],
    environ: Mapping[str, str],
    problems: list[Problem],
) -> dict[str, Outcome]:
    declared: dict[str, _Variable] = {}
    for name, variable in _declarations(file, problems):
        if (first := declared.setdefault(name, variable)) is not variable:
            cause = f"variable {quoted(name)} is already declared on line {first.place.line}"
            problems.append(variable.place.problem(cause, "remove one of them"))

    # From the weakest source to the strongest.
    given: dict[str, _Given] = {}
    for name in declared:
        if (key := _ENVIRONMENT_PREFIX + name) in environ:
            given[name] = Attribute(Place(key), environ[key])
    for path in files:
        given |= _read_variable_file(path, problems)
    for name, text in flags.items():
        given[name] = Attribute(Place(f"--var {quoted(name)[1:-1]}"), text)

    for name, setting in given.items():
        if name not in declared:
            cause = f"{file.place} declares no variable {quoted(name)}"
            problems.append(setting.place.problem(cause, did_you_mean(name, declared) or "declare it there"))

    values: dict[str, Outcome] = {}
    for name, variable in declared.items():
        try:
            values[name] = _resolve(name, variable, given.get(name))
        except SpecError as error:
            values[name] = error
            problems += error.problems
    return values


def _declarations(file: Body[Expression], problems: list[Problem]) -> Iterator[tuple[str, _Variable]]:
    for block in file.blocks:
        if block.type == "variables":
            for name, default in plain_attributes(block, problems).items():
                yield name, _Variable(default.place, {"default": default})
        elif block.type == "variable":
            places = [(n, a.place) for n, a in block.attributes.items() if n not in _SETTINGS]
            for name, place in places + [(inner.type, inner.place) for inner in block.blocks]:
                problems.append(unknown_name(name, "variable", _SETTINGS, place))
            check_labels(block, 1, problems)
            if block.labels:
                yield block.labels[0], _Variable(block.place, block.attributes)


def _resolve(name: str, variable: _Variable, given: _Given | None) -> Value:
    def converted(place: Place, expression: Expression, kind: Type) -> Value:
        value = Evaluator().value(expression)
        with blaming(place, f"variable {quoted(name)}"):
            return convert(value, kind)

    stated, default = variable.settings.get("type"), variable.settings.get("default")
    kind = read_type(stated.value) if stated else as_is
    if default:
        value = converted(default.place, default.value, kind)
        if not given:
            return value
        kind = kind if stated else type_of(value)
    if not given:
        cure = f"give it a default, pass --var {name}=VALUE, or set {_ENVIRONMENT_PREFIX}{name}"
        raise variable.place.error(f"variable {quoted(name)} has no value", cure)
    if not isinstance(given.value, str):
        return converted(given.place, given.value, kind)
    if kind in SIMPLE_TYPES.values():
        return converted(given.place, Constant(given.place, given.value), kind)
    return converted(given.place, parse_value(given.value, given.place), kind)


def _read_variable_file(path: Path, problems: list[Problem]) -> dict[str, Attribute[Expression]]:
    text, place = read_text(path), Place(str(path))
    if path.suffix != ".json":
        return plain_attributes(parse_file(text, place.file, problems), problems)
    try:
        with blaming(place, "JSON"):
            values = as_map(
                json.loads(text, parse_int=as_number, parse_float=as_number, parse_constant=as_number)
            )
    except RecursionError:
        raise too_deep(place) from None
    return {name: Attribute(place, Constant(place, value)) for name, value in values.items()}
