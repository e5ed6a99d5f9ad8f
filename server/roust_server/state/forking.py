"""Copying indexes, so that neither copy sees the other's changes. Records are immutable, and are shared."""

import copy
import re
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from enum import Enum
from functools import cache, partial
from types import FunctionType, MethodType
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import Struct
from sortedcontainers import SortedList

Key = TypeVar("Key")
Value = TypeVar("Value")

_PLAIN = (type(None), int, float, str, bytes, tuple, frozenset, range, Enum, re.Pattern, np.generic)
_CODE = (FunctionType, MethodType, partial)


def forked(index: Value) -> Value:
    """Any index, however it nests. One that knows a cheaper way has a `fork` method."""
    original: Any = index
    kind: type = type(index)
    twin: Any
    if hasattr(original, "fork"):
        twin = original.fork()
    elif kind is tuple:
        twin = tuple(map(forked, original))
    elif is_immutable(kind):
        twin = original
    elif isinstance(original, dict):
        twin = original.copy()
        if _holds_mutables(original.values()):
            for key, value in original.items():
                twin[key] = forked(value)
    elif isinstance(original, list):
        twin = list(map(forked, original)) if _holds_mutables(original) else original.copy()
    elif isinstance(original, set | bytearray | array | np.ndarray | SortedList):
        twin = copy.copy(original)
    else:
        twin = fork_attributes(original)
    result: Value = twin
    return result


def fork_attributes(index: Value, **instead: object) -> Value:
    """A twin with each attribute forked, except those given."""
    if not type(index).__module__.startswith("roust_"):
        raise TypeError(f"a {type(index).__name__} cannot be forked; give what holds it a `fork` method")
    twin = copy.copy(index)
    for name in getattr(index, "__slots__", None) or vars(index):
        if not name.startswith("__"):  # `typing` leaves notes on instances of generic classes
            setattr(twin, name, instead[name] if name in instead else forked(getattr(index, name)))
    return twin


@cache
def is_immutable(kind: type) -> bool:
    return kind.__struct_config__.frozen if issubclass(kind, Struct) else issubclass(kind, _PLAIN + _CODE)


def _holds_mutables(values: Collection[object]) -> bool:
    return not all(map(is_immutable, set(map(type, values))))


class CopyOnWrite(dict[Key, Value]):
    """For many mutable values. Forks share each until one side edits it: change only what `edit` returns."""

    __slots__ = ("_own",)

    def __init__(self) -> None:
        self._own: set[Key] | None = None  # the keys edited since the last fork, if there was one

    def fork(self) -> Self:
        twin = type(self)()
        twin.update(self)
        self._own, twin._own = set(), set()
        return twin

    def edit(self, key: Key, new: Callable[[], Value] | None = None) -> Value:
        """With `new`, a missing value is made."""
        if new and key not in self:
            self[key] = new()
        if self._own is not None and key not in self._own:
            self._own.add(key)
            self[key] = forked(self[key])
        return self[key]

    def __delitem__(self, key: Key) -> None:
        super().__delitem__(key)
        if self._own:
            self._own.discard(key)


class Overlay(MutableMapping[Key, Value]):
    """A fork of a table too long to copy. Its owner must `pin` each key before changing it."""

    def __init__(self, table: Mapping[Key, Value]) -> None:
        self._table = table
        self._own: dict[Key, Value | None] = {}

    def pin(self, key: Key) -> None:
        if key not in self._own:
            self._own[key] = self._table.get(key)

    def __getitem__(self, key: Key) -> Value:
        if (value := self._own[key] if key in self._own else self._table[key]) is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Key, value: Value) -> None:
        self._own[key] = value

    def __delitem__(self, key: Key) -> None:
        self._own[key] = None

    def __iter__(self) -> Iterator[Key]:
        """Not in the order of creation."""
        return filter(self.__contains__, dict.fromkeys([*self._table, *self._own]))

    def __len__(self) -> int:
        return sum(1 for _ in self)
