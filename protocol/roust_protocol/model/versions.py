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
    release: tuple[int, ...]  # without the zeros at the end, so that 1.2 is 1.2.0
    prerelease: tuple[tuple[bool, int | str], ...]

    def first(self, count: int) -> tuple[int, ...]:
        return (self.numbers + (0,) * count)[:count]

    @property
    def rank(self) -> _Rank:
        """Semantic Versioning's order."""
        return self.release, not self.prerelease, self.prerelease


class _Clause(NamedTuple):
    sign: str
    bound: _Version

    def admits(self, version: _Version, semver: bool) -> bool:
        sign, bound = self
        # Outside semver, a range takes in a prerelease only if it names one of the same release.
        is_foreseen = bound.prerelease and version.release == bound.release
        if version.prerelease and not (semver or is_foreseen or sign in ("=", "!=")):
            return False
        if sign == "~>":
            fixed = len(bound.numbers) - 1
            if version.first(fixed) != bound.first(fixed) or (bound.prerelease and not version.prerelease):
                return False
        return _COMPARISONS[sign](version.rank, bound.rank)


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
    if not (found := _VERSION.fullmatch(text)):
        return None
    release = numbers = tuple(map(int, found[1].split(".")))
    while release and not release[-1]:
        release = release[:-1]
    labels = found[2].split(".") if found[2] else ()
    prerelease = [(False, int(label)) if label.isdigit() else (True, label) for label in labels]
    return _Version(numbers, release, tuple(prerelease))
