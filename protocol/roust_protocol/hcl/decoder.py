"""An evaluated block to a job or a daemon's settings, by what their types declare."""

from decimal import Decimal
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import NODEFAULT, structs

from roust_protocol.durations import parse_duration
from roust_protocol.errors import Problem, SpecError, closest
from roust_protocol.hcl.evaluator import Outcome, unwrap
from roust_protocol.hcl.names import check_labels, plain_attributes, unknown_name
from roust_protocol.hcl.source import Place, blaming
from roust_protocol.hcl.syntax import Attribute, Body
from roust_protocol.hcl.values import Value, as_bool, as_integer, as_list, as_map, as_number, as_string
from roust_protocol.model.declaration import Block, Declared, Field, declared_fields
from roust_protocol.model.declared_checks import check_value
from roust_protocol.model.drivers import DRIVER_SCHEMAS
from roust_protocol.model.findings import FieldPath
from roust_protocol.model.job import DEFAULT_RESCHEDULE, DEFAULT_RESTART, Job
from roust_protocol.model.validation import check_job

B = TypeVar("B", bound=Block)

_Policies = dict[type[Block], Block]  # what a partial block of each kind is laid over
_Values = dict[str, Any]

_CONFIG = dict[str, Any]  # the type of a block whose fields the task's driver declares
_NANOSECONDS = 10**9


class Decoder:
    """Decodes one block, and remembers where each field was written so that any problem gets its line."""

    def __init__(self, problems: list[Problem]) -> None:
        self.warnings: list[Problem] = []
        self._problems = problems
        self._places: dict[FieldPath, Place] = {}
        self._failed: set[FieldPath] = set()

    def decode_job(self, body: Body[Outcome]) -> Job:
        """The job is sound only if no problem was added."""
        job = self._block(Job, _spelt_out(body), (), {})
        assert isinstance(job, Job)
        try:
            self.warnings += map(self._located, check_job(job))
        except SpecError as error:
            # A field that failed was left at its default, so what is said of it or its blocks may be false.
            doubtful = {path[:end] for path in self._failed for end in range(len(path) + 1)}
            for problem in error.problems:
                if problem.path not in doubtful and problem.path[:-1] not in self._failed:
                    self._problems.append(self._located(problem))
        return job

    def decode_config(self, kind: type[B], body: Body[Outcome]) -> B:
        config = self._block(kind, body, (), {})
        assert isinstance(config, kind)
        for finding in check_value(config, kind, Field(), ()):
            self._problems.append(self._located(Problem("", finding.cause, finding.cure, finding.path)))
        return config

    def _located(self, problem: Problem) -> Problem:
        path = problem.path
        while path not in self._places:
            path = path[:-1]
        return structs.replace(problem, where=str(self._places[path]))

    def _fail(self, path: FieldPath, *problems: Problem) -> None:
        self._failed.add(path)
        self._problems += problems

    def _block(self, kind: type[Block], body: Body[Outcome], path: FieldPath, policies: _Policies) -> Block:
        self._places[path] = body.place
        labels = [declared.name for declared in declared_fields(kind) if declared.field.label]
        check_labels(body, len(labels), self._problems)
        values: _Values = dict(zip(labels, body.labels, strict=False))
        values |= self._attributes(kind, body, path)
        policies = _policies_of(values.get("type", "service")) if kind is Job else dict(policies)
        values |= self._inner_blocks(kind, body, path, policies, values.get("driver", ""))

        for declared in declared_fields(kind):
            if declared.default is NODEFAULT and declared.name not in values:
                here = (*path, declared.name)
                if here not in self._failed and not declared.field.label:
                    self._problems.append(body.place.problem(f"{body.type} has no {declared.hcl}", "set it"))
                self._fail(here)
                values[declared.name] = declared.type()
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        return structs.replace(policies[kind], **values) if kind in policies else kind(**values)

    def _attributes(self, kind: type[Block], body: Body[Outcome], path: FieldPath) -> _Values:
        fields = _written_fields(kind)
        values: _Values = {}
        for name, attribute in body.attributes.items():
            if not (declared := fields.get(name)):
                self._problems.append(unknown_name(name, body.type, fields, attribute.place))
                # The field that was meant is not missing as well.
                self._failed |= {(*path, fields[meant].name) for meant in closest(name, fields)}
            elif _block_kind(declared) or declared.type == _CONFIG:
                cure = f'write {name} {{ ... }}, with no "="'
                self._fail((*path, declared.name), attribute.place.problem(f'"{name}" is a block', cure))
            elif attribute.value is not None:
                values |= self._entry(attribute, declared.type, declared.field, (*path, declared.name))
        return values

    def _inner_blocks(
        self, kind: type[Block], body: Body[Outcome], path: FieldPath, policies: _Policies, driver: str
    ) -> _Values:
        fields = _written_fields(kind)
        values: _Values = {}
        # Groups and tasks go last: they inherit policies that may be written below them.
        for block in sorted(body.blocks, key=lambda block: bool(block.labels)):
            declared = fields.get(block.type)
            if not declared or not (_block_kind(declared) or get_origin(declared.type) is dict):
                self._problems.append(unknown_name(block.type, body.type, fields, block.place))
                # What a dynamic block would have made is not missing.
                self._failed |= {(*path, fields[name].name) for name in block.labels if name in fields}
                continue
            here, inner = (*path, declared.name), _block_kind(declared)
            if inner and get_origin(declared.type) is tuple:
                members = values.setdefault(declared.name, [])
                members.append(self._block(inner, block, (*here, len(members)), policies))
            elif here in self._places:
                cause = f'"{block.type}" is also set on line {self._places[here].line}'
                self._problems.append(block.place.problem(cause, "merge the two"))
            elif inner:
                values[declared.name] = self._block(inner, block, here, policies)
                if declared.default is None:
                    policies[inner] = values[declared.name]
            elif declared.type != _CONFIG:
                values[declared.name] = self._map(get_args(declared.type)[1], block, here)
            elif driver in DRIVER_SCHEMAS:
                values[declared.name] = self._config(DRIVER_SCHEMAS[driver], block, here)
        return values

    def _map(self, kind: Any, block: Body[Outcome], path: FieldPath) -> _Values:
        self._places[path] = block.place
        values: _Values = {}
        for key, attribute in plain_attributes(block, self._problems).items():
            values |= self._entry(attribute, kind, Field(), (*path, key))
        return values

    def _config(self, schema: type[Block], block: Body[Outcome], path: FieldPath) -> _Values:
        self._places[path] = block.place
        check_labels(block, 0, self._problems)
        return self._attributes(schema, block, path) | self._inner_blocks(schema, block, path, {}, "")

    def _entry(self, attribute: Attribute[Outcome], kind: Any, field: Field, path: FieldPath) -> _Values:
        """The decoded value under its name, or nothing if it fails."""
        name, place = str(path[-1]), attribute.place
        self._places[path] = place
        try:
            with blaming(place, name):
                value = unwrap(attribute.value)
                if field.duration and isinstance(value, Decimal) and 0 < value < _NANOSECONDS / 1000:
                    cause = f"{name} has no unit, so it is {value:f} nanoseconds"
                    self.warnings.append(place.problem(cause, f'for seconds, write "{value:f}s"'))
                return {name: _convert(value, kind, field)}
        except SpecError as error:
            self._fail(path, *error.problems)
            return {}


def _convert(value: Value, kind: Any, field: Field) -> Any:
    origin, args = get_origin(kind) or kind, get_args(kind)
    if origin is tuple:
        return [_convert(item, args[0], field) for item in as_list(value)]
    if origin is dict:
        return {key: _convert(item, args[1], field) for key, item in as_map(value).items()}
    if origin is UnionType:
        return _convert(value, args[0], field)
    if field.duration and isinstance(value, Decimal):
        return as_integer(value) / _NANOSECONDS
    if field.duration:
        return parse_duration(as_string(value), days=field.days)
    if origin is float:
        return float(as_number(value))
    return {str: as_string, Literal: as_string, int: as_integer, bool: as_bool}[origin](value)


def _spelt_out(job: Body[Outcome]) -> Body[Outcome]:
    """Without Nomad's shorthands: a task outside a group, and a label that is only the job's name."""
    own_groups = [Body(b.place, "group", b.labels, {}, [b]) for b in job.blocks if b.type == "task"]
    blocks = own_groups + [block for block in job.blocks if block.type != "task"]
    attributes = job.attributes
    if "id" in attributes and job.labels:
        attributes = {"name": Attribute[Outcome](job.place, job.labels[0]), **attributes}
    return structs.replace(job, attributes=attributes, blocks=blocks)


def _policies_of(job_type: Any) -> _Policies:
    defaults: list[Block | None] = [DEFAULT_RESTART.get(job_type), DEFAULT_RESCHEDULE.get(job_type)]
    return {type(policy): policy for policy in defaults if policy}


@cache
def _written_fields(kind: type[Block]) -> dict[str, Declared]:
    """By their names in a file. Of the labels, only a job's id can also be set inside the block."""
    return {d.hcl: d for d in declared_fields(kind) if not d.field.label or kind is Job}


def _block_kind(declared: Declared) -> type[Block] | None:
    for kind in (declared.type, *get_args(declared.type)):
        if isinstance(kind, type) and issubclass(kind, Block):
            return kind
    return None
