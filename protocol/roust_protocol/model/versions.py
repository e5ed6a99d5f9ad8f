"""Version numbers, and requirements on them such as ">= 1.2, < 2"."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from roust_protocol.errors import quoted

_LABELS = r"[0-9A-Za-z~-]+(?:\.[0-9A-Za-z~-]+)*"
_VERSION = re.compile(rf"v?(\d+(?:\.\d+)*)(?:(?:-|(?=[A-Za-z~]))({_LABELS}))?(?:\+{_LABELS})?", re.ASCII)
_CLAUSE = re.compile(r"(~>|[<>!]=|[<>=]|)\s*(.*)", re.DOTALL)

_Rank = tuple[tuple[int, ...], bool, tuple[tuple[bool, int | str], ...]]

_COMPARISONS: dict[str, Callable[[_Rank, _Rank], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "~>": operator.ge,
}


class _Version(NamedTuple):
    numbers: tuple[int, ...]
    prerelease: str

    def first(self, count: int) -> tuple[int, ...]:
        return (self.numbers + (0,) * count)[:count]

    def rank(self, width: int) -> _Rank:
        """Semantic Versioning's order."""
        labels = (
            (False, int(part)) if part.isdigit() else (True, part) for part in self.prerelease.split(".")
        )
        return self.first(width), not self.prerelease, tuple(labels)


class _Clause(NamedTuple):
    sign: str
    bound: _Version

    def admits(self, version: _Version, semver: bool) -> bool:
        sign, bound = self
        width, fixed = max(len(version.numbers), len(bound.numbers)), len(bound.numbers) - 1
        # Outside semver, a range takes in a prerelease only if it names one of the same release.
        is_foreseen = bound.prerelease and version.first(width) == bound.first(width)
        if version.prerelease and not (semver or is_foreseen or sign in ("=", "!=")):
            return False
        is_of_series = version.first(fixed) == bound.first(fixed) and (
            version.prerelease or not bound.prerelease
        )
        if sign == "~>" and not is_of_series:
            return False
        return _COMPARISONS[sign](version.rank(width), bound.rank(width))


def satisfies(text: str, requirement: str, *, semver: bool) -> bool:
    """Raises ValueError for a bad requirement. What is no version satisfies none."""
    clauses, version = clauses_of(requirement, semver), _parsed(text)
    return version is not None and all(clause.admits(version, semver) for clause in clauses)


@lru_cache(maxsize=256)
def clauses_of(requirement: str, semver: bool) -> tuple[_Clause, ...]:
    clauses = []
    for text in map(str.strip, requirement.split(",")):
        parts = _CLAUSE.fullmatch(text)
        if not parts or not (bound := _parsed(parts[2])):
            raise ValueError(f"{quoted(text)} is not a comparison with a version")
        if semver and parts[1] == "~>":
            raise ValueError('semver has no "~>"')
        clauses.append(_Clause(parts[1] or "=", bound))
    return tuple(clauses)


def _parsed(text: str) -> _Version | None:
    found = _VERSION.fullmatch(text)
    return found and _Version(tuple(map(int, found[1].split("."))), found[2] or "")
