"""Orderings of records that belong to jobs, so that a listing can begin anywhere at little cost."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from sortedcontainers import SortedList

from roust_protocol.model.job import JobKey

Place = tuple[int, str]  # the index at which a record was created, and its id
Key = TypeVar("Key", int, str, Place)

_INITIALS = 3  # of a random id. A million records then make buckets of 250


class Catalogue:
    """Ids lie in small buckets, which are sorted only when read. Adding one costs two set insertions."""

    def __init__(self) -> None:
        self._by_initials: dict[str, set[str]] = {}
        self._batches: dict[JobKey, dict[int, set[str]]] = {}  # what each decision created for the job
        self._timelines: dict[str, SortedList[tuple[int, str]]] = {}  # by namespace: an index and a job id

    def fork(self) -> "Catalogue":
        return _Absent()

    def add(self, record: str, job: JobKey, index: int) -> None:
        try:
            self._by_initials[record[:_INITIALS]].add(record)
        except KeyError:
            self._by_initials[record[:_INITIALS]] = {record}
        try:
            self._batches[job][index].add(record)
        except KeyError:
            self._batches.setdefault(job, {})[index] = {record}
            if job.namespace not in self._timelines:
                self._timelines[job.namespace] = SortedList()
            self._timelines[job.namespace].add((index, job.id))

    def remove(self, record: str, job: JobKey, index: int) -> None:
        self._by_initials[record[:_INITIALS]].remove(record)
        batches = self._batches[job]
        batches[index].remove(record)
        if not batches[index]:
            del batches[index]
            self._timelines[job.namespace].remove((index, job.id))
            if not batches:
                del self._batches[job]
            if not self._timelines[job.namespace]:
                del self._timelines[job.namespace]

    def namespaces(self) -> Iterable[str]:
        return self._timelines

    def by_id(self, prefix: str, start: str | None = None, reverse: bool = False) -> Iterator[str]:
        if len(prefix) >= _INITIALS:
            buckets = [prefix[:_INITIALS]]
        else:
            buckets = [initials for initials in self._by_initials if initials.startswith(prefix)]
        for initials in ordered(buckets, start and start[:_INITIALS], reverse):
            ids = self._by_initials.get(initials, ())
            yield from ordered((record for record in ids if record.startswith(prefix)), start, reverse)

    def of_job(self, job: JobKey, span: range, start: Place | None, reverse: bool) -> Iterator[Place]:
        """In order of creation, those that were created within the span of indexes."""
        batches = self._batches.get(job, {})
        for index in ordered(filter(span.__contains__, batches), start[0] if start else None, reverse):
            yield from _places(index, batches[index], start, reverse)

    def of_namespaces(self, names: Iterable[str], start: Place | None, reverse: bool) -> Iterator[Place]:
        """In order of creation."""
        timelines = (self._timeline(name, start, reverse) for name in names)
        for index, batches in groupby(merge(*timelines, key=itemgetter(0), reverse=reverse), itemgetter(0)):
            yield from _places(index, (record for _, batch in batches for record in batch), start, reverse)

    def _timeline(self, namespace: str, start: Place | None, reverse: bool) -> Iterator[tuple[int, set[str]]]:
        lowest = (start[0], "") if start and not reverse else None
        highest = (start[0] + 1, "") if start and reverse else None
        for index, job in self._timelines[namespace].irange(lowest, highest, reverse=reverse):
            yield index, self._batches[JobKey(namespace, job)][index]


class _Absent(Catalogue):
    """A fork's. It keeps nothing, and reading it raises."""

    def __init__(self) -> None:
        pass

    def add(self, record: str, job: JobKey, index: int) -> None:
        pass

    def remove(self, record: str, job: JobKey, index: int) -> None:
        pass


def ordered(keys: Iterable[Key], start: Key | None, reverse: bool) -> list[Key]:
    """From the start on, which is included."""
    if start is not None:
        keys = filter(start.__ge__ if reverse else start.__le__, keys)
    return sorted(keys, reverse=reverse)


def _places(index: int, ids: Iterable[str], start: Place | None, reverse: bool) -> Iterator[Place]:
    first = start[1] if start and start[0] == index else None
    return ((index, record) for record in ordered(ids, first, reverse))
