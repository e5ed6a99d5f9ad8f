"""Nomad's shorthands, each rewritten to the long form that the model declares."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

from msgspec.structs import replace

from roust_protocol.hcl.evaluator import Outcome
from roust_protocol.hcl.syntax import Attribute, Body
from roust_protocol.model.declaration import Block
from roust_protocol.model.job import Group, Job, Periodic, Task
from roust_protocol.model.networking import Network
from roust_protocol.model.placement import Affinity, Constraint

_Body = Body[Outcome]

_MATCHES = ("version", "semver", "regexp", "set_contains")  # as in Nomad, the last of these wins


def spelt_out(kind: type[Block], body: _Body) -> _Body:
    return _REWRITES[kind](body) if kind in _REWRITES else body


def _job(job: _Body) -> _Body:
    """A task outside a group gets one of its own, and the label is also the job's name."""
    own_groups = [Body(b.place, "group", b.labels, {}, [b]) for b in job.blocks if b.type == "task"]
    job = replace(job, blocks=own_groups + [block for block in job.blocks if block.type != "task"])
    return _vault_handed_down("group", _with_default(job, "name", job.labels[0]) if job.labels else job)


def _vault_handed_down(heir: str, body: _Body) -> _Body:
    """It stands for a copy in each task that has none."""
    shared = [block for block in body.blocks if block.type == "vault"][:2]  # a second one is refused

    def with_copy(block: _Body) -> _Body:
        if block.type != heir or any(inner.type == "vault" for inner in block.blocks):
            return block
        return replace(block, blocks=[*block.blocks, *shared])

    return replace(body, blocks=[with_copy(b) for b in body.blocks if b.type != "vault"]) if shared else body


def _each_inner(rewrite: Callable[[_Body], _Body], body: _Body) -> _Body:
    return replace(body, blocks=list(map(rewrite, body.blocks)))


def _in_task(block: _Body) -> _Body:
    if block.type == "identity" and _value_of(block, "name") not in (None, "", "default"):
        return replace(block, type="named identity")
    if block.type == "scaling" and len(block.labels) == 1:
        return _with_default(replace(block, labels=()), "scaling type", f"vertical_{block.labels[0]}")
    return block


def _in_network(block: _Body) -> _Body:
    is_static = block.type == "port" and _value_of(block, "static") not in (None, Decimal(0), "0")
    return replace(block, type="static port") if is_static else block


def _periodic(body: _Body) -> _Body:
    has_cron = _value_of(body, "cron") is not None or _value_of(body, "crons") is not None
    return _with_default(body, "spec type", "cron") if has_cron else body


def _operator_as_name(operators: tuple[str, ...], body: _Body) -> _Body:
    """`version = ">= 2"` is the operator "version" with the value ">= 2"."""
    attributes = {name: a for name, a in body.attributes.items() if (name, a.value) != ("operator", "")}
    for operator in operators:
        if (operand := attributes.pop(operator, None)) and operand.value not in (None, ""):
            attributes["operator"] = Attribute(operand.place, operator)
            attributes["attribute" if operator == "distinct_property" else "value"] = operand
    return replace(body, attributes=attributes)


def _value_of(body: _Body, name: str) -> Outcome:
    return body.attributes[name].value if name in body.attributes else None


def _with_default(body: _Body, name: str, value: str) -> _Body:
    if _value_of(body, name) is not None:
        return body
    return replace(body, attributes=body.attributes | {name: Attribute[Outcome](body.place, value)})


_REWRITES: dict[type[Block], Callable[[_Body], _Body]] = {
    Job: _job,
    Group: partial(_vault_handed_down, "task"),
    Task: partial(_each_inner, _in_task),
    Network: partial(_each_inner, _in_network),
    Periodic: _periodic,
    Constraint: partial(_operator_as_name, (*_MATCHES, "distinct_hosts", "distinct_property")),
    Affinity: partial(_operator_as_name, (*_MATCHES, "set_contains_all", "set_contains_any")),
}
