"""The rules for a job's constraints, affinities and spreads."""

import re
from contextlib import suppress

from roust_protocol.errors import did_you_mean, quoted
from roust_protocol.model.declaration import noun_of
from roust_protocol.model.declared_checks import not_among
from roust_protocol.model.findings import FieldPath, Finding, Findings
from roust_protocol.model.job import MAX_COUNT, Group, Job, Task
from roust_protocol.model.node_variables import BUILT_IN, variable_in
from roust_protocol.model.operators import COMPARISONS, DISTINCT, EQUAL, PRESENCE, UNEQUAL
from roust_protocol.model.patterns import MAX_PATTERN_SIZE, TooLarge, compiled_pattern, size_of
from roust_protocol.model.placement import FALSE, TRUE, Affinity, Constraint, Device, Spread
from roust_protocol.model.versions import clauses_of

MAX_OPERAND = 4096
MAX_REQUIREMENT = 128
MAX_TARGETS = 256
MAX_RULES = 64  # constraints and affinities that bear on one group
MAX_SPREADS = 8  # likewise, and each distinct_property
# In one job. Each of these may cost the leader a step for every node.
MAX_VARIABLES = 32
MAX_COMPUTED = 32

_Rules = list[tuple[FieldPath, Constraint | Spread]]

_SHORTEN = "use fewer repeats, and test a long list of names with set_contains_any"

_OF_VERSIONS = ("version", "semver")
_COUNT = re.compile(r"[0-9]{1,9}")
_OF_NODE = re.compile(r"(attr|meta)\..+")
_OF_DEVICE = re.compile(r"device\.(type|vendor|model|ids|attr\..+)")


def check_placement(job: Job) -> Findings:
    of_job = _rules_of(job, ())
    rules, excess = list(of_job), list(_check_numbers(of_job))
    for index, group in enumerate(job.groups):
        if not excess and (own := _rules_of(group, ("groups", index))):
            excess += _check_numbers(of_job + own)
            rules += own
    if not rules:
        return
    if excess := excess or list(_check_variety(rules)) or list(_check_patterns(rules)):
        yield from excess
        return
    for path, rule in rules:
        yield from _check_spread(rule, path) if isinstance(rule, Spread) else _check_rule(rule, path)


def _rules_of(owner: Job | Group | Task | Device, path: FieldPath) -> _Rules:
    """A job's own, or all that a part of it holds."""
    found: _Rules = [
        ((*path, field, index), rule)
        for field in ("constraints", "affinities", "spreads")
        for index, rule in enumerate(getattr(owner, field, ()))
    ]
    for index, task in enumerate(owner.tasks if isinstance(owner, Group) else ()):
        found += _rules_of(task, (*path, "tasks", index))
    for index, device in enumerate(owner.resources.devices if isinstance(owner, Task) else ()):
        found += _rules_of(device, (*path, "resources", "devices", index))
    return found


def _check_numbers(rules: _Rules) -> Findings:
    tests = [path for path, rule in rules if isinstance(rule, Constraint)]
    if len(tests) > MAX_RULES:
        cause = f"{len(tests)} constraints and affinities bear on one group, and the limit is {MAX_RULES}"
        yield Finding(tests[MAX_RULES], cause, "merge some, as with regexp or set_contains_any")
    counts = [
        path for path, rule in rules if isinstance(rule, Spread) or rule.operator == "distinct_property"
    ]
    if len(counts) > MAX_SPREADS:
        cause = f"{len(counts)} spreads and distinct_property constraints bear on one group"
        yield Finding(counts[MAX_SPREADS], f"{cause}, and the limit is {MAX_SPREADS}", "remove some")


def _check_variety(rules: _Rules) -> Findings:
    variables: set[str | None] = {None}
    computed: dict[tuple[str, str, str], int] = {}  # and how many tests each counts as
    for path, rule in rules:
        operands = (rule.attribute,) if isinstance(rule, Spread) else (rule.attribute, rule.value)
        variables.update(map(variable_in, operands))
        if isinstance(rule, Constraint) and (rule.operator not in EQUAL + UNEQUAL or variable_in(rule.value)):
            clauses = rule.value.count(",") + 1 if rule.operator in _OF_VERSIONS else 1
            computed[rule.attribute, rule.operator, rule.value] = clauses
        if max(map(len, operands)) > MAX_OPERAND:
            cause = f"the {noun_of(type(rule))} has an attribute or value of over {MAX_OPERAND} characters"
        elif len(variables) - 1 > MAX_VARIABLES:
            cause = f"the job's placement depends on more than {MAX_VARIABLES} variables"
        elif sum(computed.values()) > MAX_COMPUTED:
            cause = f'the job has more than {MAX_COMPUTED} different tests other than "=" or "!=" with a text'
        else:
            continue
        yield Finding(path, cause, "mark the nodes with a meta key, and test that")
        return


def _check_patterns(rules: _Rules) -> Findings:
    """One that is bad by itself is left to `_check_rule`."""
    tests = (
        (path, rule) for path, rule in rules if isinstance(rule, Constraint) and rule.operator == "regexp"
    )
    size = 0
    for (_, text), path in {(rule.attribute, rule.value): path for path, rule in tests}.items():
        with suppress(ValueError):
            compiled_pattern(text)
            size += MAX_PATTERN_SIZE if variable_in(text) else size_of(text)  # a node's may be of any size
        if size > MAX_PATTERN_SIZE:
            cause = f"the sizes of the job's regexps add up to more than {MAX_PATTERN_SIZE}"
            yield Finding((*path, "value"), cause, _SHORTEN)
            return


def _check_rule(rule: Constraint, path: FieldPath) -> Findings:
    noun, operator = noun_of(type(rule)), rule.operator
    offered = COMPARISONS if isinstance(rule, Affinity) or "devices" in path else COMPARISONS + DISTINCT
    if operator not in offered:
        yield not_among(offered, operator, (*path, "operator"))
        return
    if isinstance(rule, Affinity) and not rule.weight:
        yield Finding((*path, "weight"), "the affinity has a weight of 0", "use 1 to 100, or -1 to -100")
    if operator != "distinct_hosts":
        yield from _check_attribute(rule.attribute, noun, path, variable_in(rule.value) is not None)
    if variable_in(rule.value) is not None and operator not in DISTINCT + PRESENCE:
        yield from _check_variable(rule.value, (*path, "value"))
    elif fault := _fault_in_value(operator, rule.value):
        yield Finding((*path, "value"), *fault)
    elif "${" in rule.value:
        yield _not_whole(rule.value, (*path, "value"))


def _fault_in_value(operator: str, value: str) -> tuple[str, str] | None:
    """A cause and its cure."""
    subject = f"the {operator} value {quoted(value)}"
    if operator == "distinct_hosts":
        return None if value in ("", *TRUE, *FALSE) else (f"{subject} is not a boolean", "write true")
    if operator == "distinct_property":
        if value and not (_COUNT.fullmatch(value) and int(value)):
            return f"{subject} is not a number of allocs", f"use 1 to {MAX_COUNT}, or leave it out for 1"
        return None
    if operator in PRESENCE:
        return (f"{operator} takes no value", 'remove it, or use "="') if value else None
    if not value:
        return f"the operator {quoted(operator)} has no value", "set value, or use is_set or is_not_set"
    if operator in _OF_VERSIONS and len(value) > MAX_REQUIREMENT:
        return f"{subject} is longer than {MAX_REQUIREMENT} characters", "use fewer comparisons"
    try:
        if operator == "regexp":
            compiled_pattern(value)
        elif operator in _OF_VERSIONS:
            clauses_of(value, operator == "semver")
    except ValueError as error:
        cure = "use RE2's syntax" if operator == "regexp" else 'write it like ">= 1.2, < 2"'
        return f"{subject} is not valid: {error}", _SHORTEN if isinstance(error, TooLarge) else cure
    return None


def _check_spread(spread: Spread, path: FieldPath) -> Findings:
    if spread.attribute:  # its declaration requires one
        yield from _check_attribute(spread.attribute, "spread", path)
    if len(spread.targets) > MAX_TARGETS:
        cause = f"the spread has {len(spread.targets)} targets, and the limit is {MAX_TARGETS}"
        yield Finding(path, cause, 'gather some in the target "*"')
    elif (total := sum(target.percent for target in spread.targets)) > 100:
        yield Finding(path, f"the spread's targets add up to {total} percent", "lower them to 100 or less")
    seen = set()
    for index, target in enumerate(spread.targets):
        if target.value in seen:
            cause = f"the spread has two targets for {quoted(target.value)}"
            yield Finding((*path, "targets", index), cause, "merge them")
        seen.add(target.value)


def _check_attribute(attribute: str, noun: str, path: FieldPath, may_be_text: bool = False) -> Findings:
    if not attribute:
        yield Finding(path, f"the {noun} has no attribute", 'set one, such as "${meta.rack}"')
    elif variable_in(attribute) is not None:
        yield from _check_variable(attribute, (*path, "attribute"))
    elif not may_be_text:
        cause = f"the {noun}'s attribute {quoted(attribute)} is plain text, so it is the same everywhere"
        yield Finding((*path, "attribute"), cause, 'write a variable as "${meta.rack}"', "warning")


def _not_whole(operand: str, path: FieldPath) -> Finding:
    cause = f"{quoted(operand)} is not one whole variable, so nothing in it is filled in"
    return Finding(path, cause, "test each variable in a block of its own", "warning")


def _check_variable(operand: str, path: FieldPath) -> Findings:
    """Nomad takes an unknown one as unset, and real jobs hold some."""
    variable = variable_in(operand) or ""
    if "${" in variable:
        yield _not_whole(operand, path)
    elif "devices" in path:
        if not _OF_DEVICE.fullmatch(variable):
            cure = "use ${device.attr.NAME}, or the device's type, vendor, model or ids"
            yield Finding(path, f"no device has {quoted(operand)}", cure, "warning")
    elif variable not in BUILT_IN and not _OF_NODE.fullmatch(variable):
        cure = did_you_mean(variable, BUILT_IN) or "use ${attr.NAME}, ${meta.NAME} or one of ${node.*}"
        yield Finding(path, f"no node has {quoted(operand)}", cure, "warning")
