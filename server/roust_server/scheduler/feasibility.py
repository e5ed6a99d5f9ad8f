"""Whether a node could run a group at all, room aside."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from roust_protocol.model.job import Group, Job, Task
from roust_protocol.model.node_variables import reader_of, variable_in
from roust_protocol.model.operators import DISTINCT, EQUAL, UNEQUAL, holds
from roust_protocol.model.placement import Constraint
from roust_protocol.model.records import Node
from roust_protocol.model.scheduling import EVERY_POOL
from roust_protocol.shortfalls import NO_DRIVER, failing
from roust_server.state.columns import Kind, Mask, NodeColumns, Values

_CHARACTERS_IN_A_STEP = 15_000  # the worst regexp takes about 25 ms over them
_LEAST_CHARACTERS = 10  # what any value costs


class Needs(NamedTuple):
    """Groups with equal needs suit the same nodes."""

    datacenters: tuple[str, ...]
    pool: str
    drivers: tuple[str, ...]
    constraints: tuple[Constraint, ...]

    @classmethod
    def of(cls, job: Job, group: Group) -> "Needs":
        drivers = dict.fromkeys(task.driver for task in group.tasks)
        tests = tuple(
            # Nothing says that nodes without the property are apart.
            Constraint(attribute=each.attribute, operator="is_set") if each.operator in DISTINCT else each
            for owner in owners_in(job, group)
            for each in owner.constraints
            if each.operator != "distinct_hosts"
        )
        return cls(job.datacenters, job.node_pool, tuple(drivers), tests)

    def objection_to(self, node: Node) -> str:
        """Why the node gets no new alloc of the group, in words that follow a number of nodes."""
        return self.mismatch(node) or Kind.of(node).bar

    def mismatch(self, node: Node) -> str:
        """Why the group does not belong on the node, whatever its status."""
        kind = Kind.of(node)
        failed = (failing(str(test)) for test in self.constraints if not is_met(test, node))
        return self.elsewhere(kind) or self._lacking_driver(kind) or next(failed, "")

    def elsewhere(self, kind: Kind) -> str:
        if not any(_is_named_by(pattern, kind.datacenter) for pattern in self.datacenters):
            return f'in datacenter "{kind.datacenter}"'
        return "" if self.pool in (kind.pool, EVERY_POOL) else f'in node pool "{kind.pool}"'

    def _lacking_driver(self, kind: Kind) -> str:
        return next((f'{NO_DRIVER} "{name}"' for name in self.drivers if name not in kind.drivers), "")

    def suited(self, columns: NodeColumns) -> Mask:
        """The nodes with no mismatch."""

        def derive() -> Mask:
            mask = self.nearby(columns)
            for _, passing in self.tests(columns):
                mask &= passing
            return mask

        return columns.derived(("suited", self), derive)

    def open(self, columns: NodeColumns) -> Mask:
        """The nodes with no objection."""
        return columns.derived(("open", self), lambda: self.suited(columns) & unbarred(columns))

    def nearby(self, columns: NodeColumns) -> Mask:
        return columns.kinds.where((self.datacenters, self.pool), lambda kind: not self.elsewhere(kind))

    def tests(self, columns: NodeColumns) -> Iterator[tuple[str, Mask]]:
        """Each driver and constraint, and the nodes that pass it."""
        for driver in self.drivers:
            yield f'{NO_DRIVER} "{driver}"', _with_driver(columns, driver)
        for constraint in self.constraints:
            yield str(constraint), meeting(constraint, columns)


def _is_named_by(pattern: str, datacenter: str) -> bool:
    """Only a star is a wildcard."""
    return fnmatchcase(datacenter, pattern.replace("[", "[[]").replace("?", "[?]"))


def owners_in(job: Job, group: Group) -> tuple[Job | Group | Task, ...]:
    """The blocks whose constraints and affinities bear on the group."""
    return (job, group, *group.tasks)


def unbarred(columns: NodeColumns) -> Mask:
    return columns.kinds.where(None, lambda kind: not kind.bar)


def _with_driver(columns: NodeColumns, driver: str) -> Mask:
    return columns.kinds.where(driver, lambda kind: driver in kind.drivers)


def is_met(test: Constraint, node: Node) -> bool:
    left, right = (reader_of(side)(node.name, node.fingerprint) for side in (test.attribute, test.value))
    return holds(test.operator, left, right)


def meeting(test: Constraint, columns: NodeColumns) -> Mask:
    """The nodes that meet a constraint or match an affinity. The groups of a job mostly share these."""
    return columns.derived(test, lambda: _meeting(test, columns))


def _meeting(test: Constraint, columns: NodeColumns) -> Mask:
    if not (operands := _variables_in(test)):
        return np.full(len(columns.names), holds(test.operator, test.attribute, test.value))
    column = columns.of(*operands)
    if _is_lookup(test):  # a job may pin each of 1,000 groups to a node
        is_equal: Mask = column.cells == column.codes.get((test.value,), -1)
        return is_equal if test.operator in EQUAL else ~is_equal
    return column.where(*_judging(test))


def judge_ahead(tests: Iterable[Constraint], columns: NodeColumns) -> bool:
    """Do a bounded part of what `meeting` would have to. Returns whether it has nothing left to do."""
    for test in tests:
        if test.operator in DISTINCT or _is_lookup(test) or not (operands := _variables_in(test)):
            continue
        if not columns.of(*operands).judge_some(*_judging(test), _share_of_a_step):
            return False
    return True


def tests_in(job: Job) -> Iterable[Constraint]:
    owners: list[Job | Group | Task] = [job, *job.groups]
    owners += (task for group in job.groups for task in group.tasks)
    return dict.fromkeys(test for owner in owners for test in (*owner.constraints, *owner.affinities))


def _share_of_a_step(values: Values) -> float:
    return sum(_LEAST_CHARACTERS + len(value or "") for value in values) / _CHARACTERS_IN_A_STEP


def _variables_in(test: Constraint) -> list[str]:
    return [side for side in (test.attribute, test.value) if variable_in(side) is not None]


def _is_lookup(test: Constraint) -> bool:
    return test.operator in EQUAL + UNEQUAL and variable_in(test.value) is None


def _judging(test: Constraint) -> tuple[Hashable, Callable[[Values], bool]]:
    """A name for the test, and the test of one node's variables."""
    left, operator, right = test.attribute, test.operator, test.value
    left_varies, right_varies = variable_in(left) is not None, variable_in(right) is not None

    def passes(values: Values) -> bool:
        return holds(operator, values[0] if left_varies else left, values[-1] if right_varies else right)

    return (left, operator, right), passes
