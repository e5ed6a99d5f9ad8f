"""An evaluated block to Nomad's JSON, by what the model declares. Only what was written appears in it."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from typing import Any, Literal

from roust_protocol.durations import parse_duration
from roust_protocol.errors import Problem, SpecError, closest
from roust_protocol.hcl.evaluator import Outcome, unwrap
from roust_protocol.hcl.names import check_labels, plain_attributes, unknown_name
from roust_protocol.hcl.shorthands import spelt_out
from roust_protocol.hcl.source import Place, blaming
from roust_protocol.hcl.syntax import Attribute, Body
from roust_protocol.hcl.values import Value, as_bool, as_integer, as_list, as_map, as_number, as_string
from roust_protocol.model.declaration import Block, Declared, Field, declared_fields, noun_of, shape_of
from roust_protocol.model.declared_checks import unsupported
from roust_protocol.model.findings import MAX_PROBLEMS, FieldPath
from roust_protocol.model.job import Job, Task
from roust_protocol.nomad_json.encoding import encode_value
from roust_protocol.nomad_json.keys import NANOSECONDS, Document

MAX_DECODED = 16_000_000  # characters, with the copies that shorthands make

_SCHEMALESS = dict[str, Any]  # the type of a block that is passed on as it is written, such as config


class Decoder:
    """Decodes one block, and remembers where each field was written so that any problem gets its line."""

    def __init__(self, problems: list[Problem]) -> None:
        self.warnings: list[Problem] = []
        self.failed: set[FieldPath] = set()  # fields that were left out for a problem
        self._problems = problems
        self._places: dict[FieldPath, Place] = {}
        self._decoded = 0

    def place_of(self, path: FieldPath) -> Place:
        while path not in self._places:
            path = path[:-1]
        return self._places[path]

    def block(self, kind: type[Block], body: Body[Outcome], path: FieldPath = ()) -> Document:
        self._places[path] = body.place
        body = spelt_out(kind, body)
        fields = declared_fields(kind)
        labels = [declared.json for declared in fields if declared.field.label]
        check_labels(body, len(labels), self._problems)
        self.failed |= {(*path, d.name) for d in fields if d.field.label and not body.labels}

        data = {d.json: encode_value(d, d.default) for d in fields if d.unset == "default"}
        data |= zip(labels, body.labels, strict=False)
        for name, attribute in body.attributes.items():
            if declared := self._declared(kind, name, body.type, attribute.place, path):
                data |= self._attribute(declared, attribute, (*path, declared.name))
        for inner in body.blocks:
            if declared := self._declared(kind, inner.type, body.type, inner.place, path):
                self._add_block(data, declared, inner, (*path, declared.name))
        if kind is Task and "Identity" in data:
            data.setdefault("Identities", [])  # as Nomad leaves it on taking the default one out
        return data

    def _fail(self, path: FieldPath, *problems: Problem) -> None:
        self.failed.add(path)
        self._problems += problems

    def _declared(
        self, kind: type[Block], name: str, block: str, place: Place, path: FieldPath
    ) -> Declared | None:
        """The field that a name stands for, unless the name is refused."""
        fields = _written_fields(kind)
        if len(self._problems) > MAX_PROBLEMS:
            raise place.error("there are more problems than these", "fix them and try again")
        if not (declared := fields.get(name)):
            self._problems.append(_unknown(name, block.split()[-1] if path else block, fields, place))
            # The field that was meant is not missing as well.
            self.failed |= {(*path, fields[meant].name) for meant in closest(name, fields)}
        elif declared.type is Any:
            refusal = unsupported(declared, noun_of(kind), path)
            self._problems.append(place.problem(refusal.cause, refusal.cure))
            return None
        return declared

    def _attribute(self, declared: Declared, attribute: Attribute[Outcome], path: FieldPath) -> Document:
        name, place = declared.hcl, attribute.place
        if declared.block or declared.type == _SCHEMALESS:
            self._fail(path, place.problem(f'"{name}" is a block', f'write {name} {{ ... }}, with no "="'))
            return {}
        value = attribute.value
        if declared.field.duration and isinstance(value, Decimal) and 0 < value < NANOSECONDS / 1000:
            cause = f"{name} has no unit, so it is {value:f} nanoseconds"
            self.warnings.append(place.problem(cause, f'for seconds, write "{value:f}s"'))
        return self._entry(declared.json, attribute, partial(_convert, declared.type, declared.field), path)

    def _add_block(self, data: Document, declared: Declared, body: Body[Outcome], path: FieldPath) -> None:
        if declared.block and declared.origin is tuple:
            members = data.setdefault(declared.json, {} if declared.field.keyed else [])
            member = self.block(declared.block, body, (*path, len(members)))
            if not declared.field.keyed:
                members.append(member)
            elif members.setdefault("".join(body.labels), member) is not member:
                self._problems.append(body.place.problem(f"another {body.type} has this name", "rename one"))
        elif not declared.block and declared.origin is not dict:
            self._fail(path, unknown_name(body.type, "", [body.type], body.place))
        elif path in self._places:
            cause = f'"{body.type}" is also set on line {self._places[path].line}'
            self._problems.append(body.place.problem(cause, "merge the two"))
        elif declared.block:
            data[declared.json] = self.block(declared.block, body, path)
        elif declared.type == _SCHEMALESS:
            check_labels(body, 0, self._problems)
            data[declared.json] = self._schemaless(body, path)
        else:
            self._places[path] = body.place
            convert = partial(_convert, shape_of(declared.type)[1][1], declared.field)
            entries = data[declared.json] = {}
            for key, attribute in plain_attributes(body, self._problems).items():
                entries |= self._entry(key, attribute, convert, (*path, key))

    def _schemaless(self, body: Body[Outcome], path: FieldPath) -> Document:
        """As Nomad passes it to a driver: each block, label and map in braces becomes a list of objects."""
        self._places[path] = body.place
        data: Document = {}
        for key, attribute in body.attributes.items():
            convert = _as_listed_data if attribute.in_braces else _as_data
            data |= self._entry(key, attribute, convert, (*path, key))
        for inner in body.blocks:
            if inner.type in body.attributes:
                cause = f'"{inner.type}" is also set on line {body.attributes[inner.type].place.line}'
                self._problems.append(inner.place.problem(cause, "merge the two"))
                continue
            nulls = dict.fromkeys(inner.attributes)  # which Nomad drops only from the outermost block
            member = nulls | self._schemaless(inner, (*path, inner.type))
            for label in reversed(inner.labels):
                member = {label: [member]}
            data.setdefault(inner.type, []).append(member)
        return data

    def _entry(
        self, key: str, attribute: Attribute[Outcome], convert: Callable[[Value], Any], path: FieldPath
    ) -> Document:
        """The converted value under its key, or nothing if it is null or fails."""
        self._places[path] = attribute.place
        try:
            with blaming(attribute.place, str(path[-1])):
                value = unwrap(attribute.value)
                entry = {} if value is None else {key: convert(value)}
        except SpecError as error:
            self._fail(path, *error.problems)
            return {}
        self._decoded += len(str(entry))
        if self._decoded > MAX_DECODED:
            cause = f"the job comes to more than {MAX_DECODED} characters"
            raise attribute.place.error(cause, "move large values into files that the tasks read")
        return entry


def _convert(kind: Any, field: Field, value: Value) -> Any:
    origin, args = shape_of(kind)
    if origin is tuple:
        return [_convert(args[0], field, item) for item in as_list(value)]
    if origin is dict:
        return {key: _convert(args[1], field, item) for key, item in as_map(value).items()}
    if field.duration and not isinstance(value, Decimal):
        seconds = parse_duration(as_string(value), days=field.days)
        value = (Decimal(repr(seconds)) * NANOSECONDS).to_integral_value()
    if origin is int or field.duration:
        if not abs(as_number(value)) < 2**63:
            raise ValueError("this is too large")
        return as_integer(value)
    if origin is float:
        return float(as_number(value))
    return {str: as_string, Literal: as_string, bool: as_bool}[origin](value)


def _as_listed_data(value: Value) -> Any:
    return [_as_data(value)]


def _as_data(value: Value) -> Any:
    match value:
        case dict():
            return {key: _as_data(item) for key, item in value.items()}
        case list():
            return [_as_data(item) for item in value]
        case Decimal() if not abs(value) < 1e308:
            raise ValueError("this is too large")
        case Decimal():
            return int(value) if abs(value) < 2**63 and value == int(value) else float(value)
    return value


def _unknown(name: str, block: str, fields: dict[str, Declared], place: Place) -> Problem:
    """A name that roust would refuse is suggested for a misspelling, but not listed."""
    names = [known for known in fields if " " not in known]
    if not closest(name, names):
        names = [known for known in names if fields[known].is_supported]
    return unknown_name(name, block, names, place)


@cache
def _written_fields(kind: type[Block]) -> dict[str, Declared]:
    """By their names in a file. Of the labels, only a job's id can also be set inside the block."""
    return {d.hcl: d for d in declared_fields(kind) if not d.field.label or kind is Job}
