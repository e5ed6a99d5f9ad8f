"""A fork and its state never see each other's changes, whatever indexes the state has."""

import random
import weakref
from array import array
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pytest
from msgspec import Struct
from sortedcontainers import SortedList

from roust_server.decide import decide
from roust_server.leader.agenda import Agenda
from roust_server.settings import Settings
from roust_server.state.catalogue import Catalogue
from roust_server.state.forking import CopyOnWrite, Overlay, is_immutable
from roust_server.state.state import State
from tests.sim.test_reads import log, replayed  # noqa: F401

_APART = 25  # decisions
_UNREAD = Catalogue | Iterator


def parts(value):
    """What it holds, by name."""
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, list | tuple | deque | SortedList | array | np.ndarray | bytearray):
        return dict(enumerate(value))
    if isinstance(value, set):
        return dict.fromkeys(value)
    names = getattr(value, "__slots__", None) or vars(value)
    return {name: getattr(value, name) for name in names if name != "_overlays" and not name.startswith("__")}


def is_leaf(value):
    return isinstance(value, _UNREAD) or (is_immutable(type(value)) and not isinstance(value, tuple))


def contents(value):
    if is_leaf(value):
        return None if isinstance(value, _UNREAD) or callable(value) else value
    return {name: contents(part) for name, part in parts(value).items()}


def mutables(value, path="state"):
    """Those that it may change in place, by identity."""
    if is_leaf(value) or (isinstance(value, np.ndarray) and not value.flags.writeable):
        return {}
    found = {} if isinstance(value, tuple) else {id(value): path}
    if not isinstance(value, CopyOnWrite | array | np.ndarray):
        for name, part in parts(value).items():
            found |= mutables(part, f"{path}.{name}")
    return found


def shared(one, other):
    theirs = mutables(other)
    return [path for identity, path in mutables(one).items() if identity in theirs]


def stretches(decisions):
    remaining = iter(decisions)
    return iter(lambda: list(islice(remaining, _APART)), [])


def apply(state, decisions):
    for decision in decisions:
        state.apply(decision.moment.index, decision.changes)


def test_a_fork_shares_nothing_that_can_change(log):  # noqa: F811
    state, decisions = replayed(*log)
    for stretch in stretches(decisions):
        apply(state, stretch)
        fork = state.fork()
        assert not shared(state, fork)
        for key, job in state.jobs.items():
            assert not shared(job, fork.jobs.edit(key))


@pytest.mark.parametrize("first", [0, 1, 2], ids=["state", "fork", "fork of the fork"])
def test_each_goes_its_own_way(log, first):  # noqa: F811
    state, decisions = replayed(*log)
    for stretch in stretches(decisions):
        family = [state, fork := state.fork(), fork.fork()]
        family = family[first:] + family[:first]
        for member in family:
            others = [other for other in family if other is not member]
            before = contents(others)
            apply(member, stretch)
            assert contents(others) == before
        assert contents(family[0]) == contents(family[1]) == contents(family[2])


def test_a_fork_decides_as_its_state_did_though_that_has_moved_on(log):  # noqa: F811
    state, decisions = replayed(*log)
    for stretch in stretches(decisions):
        fork = state.fork()
        apply(state, stretch)
        for decision in stretch:
            if type(decision.event).__name__ != "Commanded":  # which may look an id up in a catalogue
                assert decide(fork, decision.event, decision.moment) == decision
            apply(fork, [decision])


def test_an_index_of_any_shape_is_forked():
    class Tally(Struct):
        __module__ = "roust_server"
        counts: dict

    state = State()
    state.novelty = ([{"a": {1}}], {"none": None, "some": np.zeros(2)}, Tally({"n": [1]}))
    fork = state.fork()
    assert contents(fork) == contents(state) and not shared(state, fork)


def test_a_stranger_is_refused_rather_than_taken_apart():
    state = State()
    state.novelty = random.Random()
    with pytest.raises(TypeError, match="a Random cannot be forked"):
        state.fork()


def test_a_fork_of_the_agenda_leaves_it_and_its_state_alone(log):  # noqa: F811
    state, decisions = replayed(*log)
    agenda = Agenda(state, Settings(), 0.0)
    for stretch in stretches(decisions):
        fork = state.fork()
        twin, before = agenda.fork(fork, 0.0), contents(agenda._blocked)
        for decision in stretch:
            apply(fork, [decision])
            twin.notice(decision)
        assert contents(agenda._blocked) == before
        for decision in stretch:
            apply(state, [decision])
            agenda.notice(decision)


def test_a_dropped_fork_is_freed_at_once():
    state = State()
    fork = state.fork()
    assert isinstance(fork.allocs, Overlay)
    allocs = weakref.ref(fork.allocs)
    del fork
    assert allocs() is None
