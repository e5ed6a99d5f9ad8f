"""From Nomad's JSON to the model. Job files come this way too, so both give the same job."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from signal import Signals
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import NODEFAULT, structs

from roust_protocol.errors import Problem, SpecError, closest, did_you_mean, quoted
from roust_protocol.model.declaration import Block, Declared, Field, declared_fields, noun_of, shape_of
from roust_protocol.model.declared_checks import WORDS
from roust_protocol.model.drivers import DRIVER_SCHEMAS
from roust_protocol.model.findings import FieldPath, Finding, Report
from roust_protocol.model.job import DEFAULT_RESCHEDULE, DEFAULT_RESTART, Group, Job, Migrate, Task, Update
from roust_protocol.model.placement import Constraint, Resources
from roust_protocol.nomad_json.keys import EXTRAS, NANOSECONDS, Document, fields_by_key, path_text

# In one job. Reading more than fit in a job of the largest size would only delay its refusal.
MAX_BLOCKS, MAX_ARGUMENTS = 25_000, 250_000
_MOST_DOUBTS = 50  # comparing names is slow

B = TypeVar("B", bound=Block)

_Values = dict[str, Any]
_Nested = dict[str, tuple[Declared, Any]]  # a block's inner blocks, still as JSON
_Policies = dict[type[Block], Block]  # what a partial block of each kind is laid over

_TYPE_POLICIES: dict[str, _Policies] = {
    job_type: {type(policy): policy for policy in (restart, DEFAULT_RESCHEDULE[job_type])}
    for job_type, restart in DEFAULT_RESTART.items()
}
_TYPE_POLICIES["service"] |= {Update: Update(), Migrate: Migrate()}


class Reading(Report):
    """Also counts what has been read."""

    blocks = arguments = _doubts = 0

    def count(self, *, blocks: int = 0, arguments: int = 0) -> None:
        self.blocks += blocks
        self.arguments += arguments
        if self.blocks > MAX_BLOCKS or self.arguments > MAX_ARGUMENTS:
            excess = f"{MAX_BLOCKS} blocks" if blocks else f"{MAX_ARGUMENTS} arguments"
            self.give_up(Finding((), f"holds more than {excess}", "split the job"))

    def looks_misspelt(self, kind: type[Block], key: str) -> bool:
        """An unknown key with a zero may be a later Nomad's, and means nothing. `"Cuont": 0` means much."""
        if key in EXTRAS.get(kind, ()):
            return False
        self._doubts += 1
        return self._doubts <= _MOST_DOUBTS and bool(closest(key.lower(), fields_by_key(kind), 0.8))


def decode_job(data: Document, *, namespace: str = "default") -> Job:
    """Reads the job object that Nomad's CLI sends or its server returns; `check_job` has yet to judge it.

    Raises SpecError, naming JSON paths. The `namespace` is for a job that names none.
    """
    with Reading() as report:
        job = read_job_document(data, namespace, report)
        if not report.errors:
            return job
    raise SpecError([Problem(path_text(e.path), e.cause, e.cure, e.path) for e in report.errors])


def read_job_document(data: object, namespace: str, report: Reading) -> Job:
    """What cannot be read is reported, and left at its default."""
    values, nested = _read_keys(Job, data, (), report)
    for name in ("region", "node_pool", "priority", "datacenters"):  # Nomad's server takes a zero for unset
        if values.get(name) in ("", 0, ()):
            del values[name]
    values["namespace"] = values.get("namespace") or namespace
    if values.get("name") == values.get("id"):
        values.pop("name", None)
    _undo_update_summary(values, nested)
    return _build(Job, values, nested, (), _TYPE_POLICIES.get(values.get("type", "service"), {}), report)


def read_block(kind: type[B], data: object, path: FieldPath, policies: _Policies, report: Reading) -> B:
    values, nested = _read_keys(kind, data, path, report)
    return _build(kind, values, nested, path, policies, report)


class _Key(NamedTuple):
    declared: Declared
    name: str
    convert: Callable[[Any], Any] | None  # None for blocks
    zero_is_unset: bool


@cache
def _keys(kind: type[Block]) -> dict[str, _Key | None]:
    """Each as Nomad spells it, and in lower case. None stands for a key that is passed over."""
    keys: dict[str, _Key | None] = {key: None for key, extra in EXTRAS.get(kind, {}).items() if extra.ignored}
    for declared in declared_fields(kind):
        convert = None if declared.block else _converter(declared.type, declared.field)
        zero_is_unset = declared.unset == "zero" or declared.type is Any
        keys[declared.json] = _Key(declared, declared.name, convert, zero_is_unset)
    return keys | {key.lower(): meaning for key, meaning in keys.items()}


def _read_keys(kind: type[Block], data: object, path: FieldPath, report: Reading) -> tuple[_Values, _Nested]:
    values: _Values = {}
    nested: _Nested = {}
    if not isinstance(data, dict):
        report.add(Finding(path, str(_mismatch("an object", data))))
        return values, nested
    keys = _keys(kind)
    for key, value in data.items():
        if value is None:
            continue
        if key not in keys:
            if key.lower() not in keys:
                if value or report.looks_misspelt(kind, key):
                    report.add(_unknown_key(kind, key, path))
                continue
            key = key.lower()
        if (meaning := keys[key]) is None:
            continue
        declared, name, convert, zero_is_unset = meaning
        if name in values or name in nested:
            report.add(Finding((*path, name), f"{quoted(declared.json)} is set twice", "keep one"))
        elif convert is None:
            nested[name] = declared, value
        elif value or not zero_is_unset:
            try:
                values[name] = convert(value)
            except ValueError as error:
                report.add(Finding((*path, name), str(error)))
    return values, nested


def _build(
    kind: type[B], values: _Values, nested: _Nested, path: FieldPath, policies: _Policies, report: Reading
) -> B:
    # Policies go first, since the groups and tasks beside them inherit from them.
    for name, (declared, data) in nested.items():
        if declared.field.inherited and declared.block:
            policy = read_block(declared.block, data, (*path, name), policies, report)
            # Nomad's server copies each policy into every heir, and that need not be stored.
            values[name] = None if policy == policies.get(declared.block) else policy
            policies = policies | {declared.block: policy}
    for name, (declared, data) in nested.items():
        if name not in values:
            values[name] = _read_inner(declared, data, (*path, name), policies, report)
    if kind is Task:
        _convert_config(values.get("driver", ""), values.get("config", {}), report)
    elif kind is Group:
        _drop_implied_constraints(values)
    elif kind is Resources and values.get("cores") and values.get("cpu") == 0:  # as Nomad's server shows it
        del values["cpu"]
    if kind in policies:
        return structs.replace(policies[kind], **values)  # type: ignore[return-value]
    return kind(**_blanks(kind) | values)


def _read_inner(declared: Declared, data: Any, path: FieldPath, policies: _Policies, report: Reading) -> Any:
    kind, keyed = declared.block, declared.field.keyed
    assert kind
    if declared.origin is not tuple:
        return read_block(kind, data, path, policies, report)
    if not isinstance(data, dict if keyed else list):
        report.add(Finding(path, str(_mismatch("an object" if keyed else "a list", data))))
        return ()
    report.count(blocks=len(data))
    members = enumerate(data.values() if isinstance(data, dict) else data)
    return tuple([read_block(kind, member, (*path, index), policies, report) for index, member in members])


@cache
def _blanks(kind: type[Block]) -> _Values:
    """For required fields that are missing, which validation then names."""
    return {declared.name: "" for declared in declared_fields(kind) if declared.default is NODEFAULT}


def _unknown_key(kind: type[Block], key: str, path: FieldPath) -> Finding:
    cure = did_you_mean(key, (declared.json for declared in declared_fields(kind))) or "remove it"
    if key.lower() == "stop":
        cure = "remove it to start the job, or use `roust job stop`"
    return Finding((*path, key), f"{quoted(key)} in {noun_of(kind)} is not supported", cure)


def _converter(kind: Any, field: Field) -> Callable[[Any], Any]:
    """Its ValueError says what was expected."""
    origin, args = shape_of(kind)
    if origin is tuple:
        return partial(_as_tuple, _converter(args[0], field))
    if origin is dict:
        return partial(_as_dict, _converter(args[1], field))
    if origin is Any:
        return lambda value: value
    return _as_seconds if field.duration else partial(_as_is, str if origin is Literal else origin)


def _as_is(kind: type, value: object) -> object:
    if type(value) is not kind:
        raise _mismatch(WORDS[kind], value)
    return value


def _as_seconds(value: object) -> float:
    if type(value) is not int or abs(value) >= 2**63:
        raise _mismatch("a whole number of nanoseconds", value)
    return value / NANOSECONDS


def _as_tuple(convert: Callable[[Any], Any], value: object) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise _mismatch("a list", value)
    return tuple(map(convert, value))


def _as_dict(convert: Callable[[Any], Any], value: object) -> _Values:
    if not isinstance(value, dict):
        raise _mismatch("an object", value)
    return {key: convert(item) for key, item in value.items() if item is not None}


def _mismatch(wanted: str, value: object) -> ValueError:
    if isinstance(value, str):
        found = quoted(value)
    elif isinstance(value, list | dict):
        found = "a list" if isinstance(value, list) else "an object"
    elif isinstance(value, int) and abs(value) >= 2**63:
        found = "a number that is too large"
    else:
        found = "null" if value is None else str(value).lower()
    return ValueError(f"expected {wanted}, found {found}")


def _undo_update_summary(job: _Values, nested: _Nested) -> None:
    """Nomad's server moves a job's update block into its groups, and leaves zeros in most of its fields."""
    declared, update = nested.get("update", (None, None))
    if declared and isinstance(update, dict) and update.get("HealthCheck") == "":
        if update.get("HealthyDeadline") != 0:
            return
        kept = {key: value for key, value in update.items() if value}
        if kept or job.get("type") not in ("batch", "sysbatch"):
            nested["update"] = declared, {"MaxParallel": update.get("MaxParallel"), **kept}
        else:
            del nested["update"]


def _drop_implied_constraints(group: _Values) -> None:
    """Nomad's server adds one for each kill_signal. Every node here has every signal that is accepted."""
    if constraints := group.get("constraints"):
        group["constraints"] = tuple(c for c in constraints if not _asks_only_for_signals(c))


def _asks_only_for_signals(constraint: Constraint) -> bool:
    is_about_signals = (constraint.attribute, constraint.operator) == ("${attr.os.signals}", "set_contains")
    return is_about_signals and set(constraint.value.split(",")) <= Signals.__members__.keys()


def _convert_config(driver: str, config: _Values, report: Reading) -> None:
    """A config is written with no schema, so `args = [8080]` arrives as a number."""
    for name in _text_fields(DRIVER_SCHEMAS[driver]) if driver in DRIVER_SCHEMAS else ():
        if isinstance(value := config.get(name), list):
            report.count(arguments=len(value))
            config[name] = list(map(_as_text, value))
        elif value is not None:
            config[name] = _as_text(value)


@cache
def _text_fields(schema: type[Block]) -> list[str]:
    return [declared.name for declared in declared_fields(schema) if declared.type in (str, tuple[str, ...])]


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and abs(value) < 1e100:  # validation refuses the rest
        return f"{Decimal(repr(value)):f}".removesuffix(".0")
    return value
