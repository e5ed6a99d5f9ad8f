"""A group's allocs, sorted so that the scheduler reads only those that need something."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import TypeVar

from roust_protocol.model.records import Alloc, Slot

Key = TypeVar("Key")
Cohort = dict[Slot, Alloc]  # its order depends on history, so decisions sort it first


class Standing(IntEnum):
    """How a slot's newest alloc is doing, from the most worth keeping to the least."""

    SUCCEEDED = auto()
    AVAILABLE = auto()
    UNPROVEN = auto()  # serving, but not yet for min_healthy_time
    IDLE = auto()  # starting, restarting or unhealthy
    UNKNOWN = auto()
    ENDED = auto()  # by itself, without success
    GIVEN_UP = auto()
    LEAVING = auto()  # stopped, and to be replaced once it has exited
    VACATED = auto()  # stopped, and gone or out of reach
    # The group has given these slots up.
    RETIRING = auto()  # its exit is not confirmed
    RETIRED = auto()
    SHELVED = auto()  # it succeeded, which still counts if the slot is wanted again

    @classmethod
    def of(cls, alloc: Alloc) -> "Standing":
        if alloc.dismissed:
            if alloc.exited_at is None:
                return cls.RETIRING
            return cls.SHELVED if alloc.progress.succeeded else cls.RETIRED
        if alloc.live:
            if not alloc.serving:
                return cls.LEAVING if alloc.stopped_because else cls.IDLE
            return cls.AVAILABLE if alloc.progress.healthy else cls.UNPROVEN
        if alloc.progress.succeeded:
            return cls.SUCCEEDED
        if alloc.stopped_because:
            return cls.VACATED
        if alloc.exited_at is None:
            return cls.UNKNOWN
        return cls.GIVEN_UP if alloc.given_up_because else cls.ENDED


STAYING = (Standing.AVAILABLE, Standing.UNPROVEN, Standing.IDLE)
FILLING = tuple(standing for standing in Standing if standing < Standing.RETIRING)


class GroupState:
    """Allocs that have been both stopped and replaced are history, and are not here."""

    __slots__ = ("_cohorts", "ailing", "asked", "copies", "filled", "originals", "retired", "stopping")

    def __init__(self) -> None:
        self.filled: Cohort = {}  # the newest alloc of each slot that the group wants
        self.retired: Cohort = {}  # and of each that it has given up
        self.originals: dict[str, Alloc] = {}  # replaced but not stopped: cut off, or displaced
        self.asked: dict[str, Alloc] = {}  # those with an operator's request waiting
        self.copies: dict[str, int] = {}  # live and meant to run, by node
        self.ailing: dict[int, int] = {}  # likewise, and known to be unhealthy, by version
        self.stopping = 0  # live and meant to stop
        self._cohorts: dict[tuple[Standing, int], Cohort] = {}

    def __bool__(self) -> bool:
        return bool(self._cohorts or self.originals)

    def cohort(self, standing: Standing, version: int) -> Cohort:
        return self._cohorts.get((standing, version), {})

    def cohorts(self, *standings: Standing) -> list[tuple[int, Cohort]]:
        """The slots' newest allocs that stand so, by version."""
        return [(key[1], self._cohorts[key]) for key in sorted(self._cohorts) if key[0] in standings]

    def allocs(self, *standings: Standing) -> Iterator[Alloc]:
        return (alloc for _, cohort in self.cohorts(*standings) for alloc in in_order(cohort))

    def count(self, *standings: Standing) -> int:
        return sum(len(cohort) for key, cohort in self._cohorts.items() if key[0] in standings)

    def lacks(self, slot: Slot) -> bool:
        """The slot has no alloc, or one that is due to be replaced."""
        return slot not in self.filled or Standing.of(self.filled[slot]) in (Standing.ENDED, Standing.VACATED)

    def add(self, alloc: Alloc) -> None:
        """A slot has one newest alloc, so a decision must change the old one before it adds the next."""
        if alloc.next and alloc.stopped_because:
            return
        self._tally(alloc, 1)
        if alloc.asked:
            self.asked[alloc.id] = alloc
        if alloc.next:
            self.originals[alloc.id] = alloc
        else:
            slot = alloc.slot
            (self.retired if alloc.dismissed else self.filled)[slot] = alloc
            self._cohorts.setdefault((Standing.of(alloc), alloc.version), {})[slot] = alloc

    def remove(self, alloc: Alloc) -> None:
        if alloc.next and alloc.stopped_because:
            return
        self._tally(alloc, -1)
        self.asked.pop(alloc.id, None)
        if alloc.next:
            del self.originals[alloc.id]
            return
        key, slot = (Standing.of(alloc), alloc.version), alloc.slot
        for cohort in (self.retired if alloc.dismissed else self.filled, self._cohorts[key]):
            del cohort[slot]
        if not self._cohorts[key]:
            del self._cohorts[key]

    def _tally(self, alloc: Alloc, change: int) -> None:
        if not alloc.live:
            return
        if alloc.stopped_because:
            self.stopping += change
            return
        count_in(self.copies, alloc.node, change)
        if alloc.progress.healthy is False:
            count_in(self.ailing, alloc.version, change)


def count_in(counts: dict[Key, int], key: Key, change: int) -> None:
    """Keeps no zeros."""
    if count := counts.get(key, 0) + change:
        counts[key] = count
    else:
        del counts[key]


def in_order(cohort: Cohort) -> Iterator[Alloc]:
    """For allocs of one version: across a change of the job's type, indexes and nodes do not compare."""
    return map(cohort.__getitem__, sorted(cohort))
