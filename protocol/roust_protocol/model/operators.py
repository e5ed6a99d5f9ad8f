"""What the operators of constraints and affinities mean."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from roust_protocol.model.patterns import compiled_pattern
from roust_protocol.model.versions import satisfies

EQUAL = ("=", "==", "is")
UNEQUAL = ("!=", "not")
PRESENCE = ("is_set", "is_not_set")
DISTINCT = ("distinct_hosts", "distinct_property")  # they count allocs, so no node meets them by itself

_NUMBER = re.compile(r"[+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64})(?:[eE][+-]?\d{1,3})?", re.ASCII)


def holds(operation: str, left: str | None, right: str | None) -> bool:
    """None stands for what the node lacks. It differs from every value, and meets nothing else."""
    if operation in PRESENCE:
        return (left is not None) == (operation == "is_set")
    if operation in UNEQUAL:
        return left != right
    if left is None or right is None:
        return False
    try:
        return _TESTS[operation](left, right)
    except ValueError:  # a bad pattern or requirement that came from the node
        return False


def _ordered(compare: Callable[[Any, Any], bool], left: str, right: str) -> bool:
    if _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right):
        return compare(Decimal(left), Decimal(right))
    return compare(left, right)


@lru_cache(maxsize=128)
def _members(text: str) -> frozenset[str]:
    return frozenset(map(str.strip, text.split(",")))


_TESTS: dict[str, Callable[[str, str], bool]] = {
    **dict.fromkeys(EQUAL, operator.eq),
    "<": partial(_ordered, operator.lt),
    "<=": partial(_ordered, operator.le),
    ">": partial(_ordered, operator.gt),
    ">=": partial(_ordered, operator.ge),
    "regexp": lambda left, right: compiled_pattern(right).search(left.encode()) is not None,
    "version": partial(satisfies, semver=False),
    "semver": partial(satisfies, semver=True),
    **dict.fromkeys(
        ("set_contains", "set_contains_all"), lambda left, right: _members(left) >= _members(right)
    ),
    "set_contains_any": lambda left, right: not _members(left).isdisjoint(_members(right)),
}

COMPARISONS = (*_TESTS, *UNEQUAL, *PRESENCE)
