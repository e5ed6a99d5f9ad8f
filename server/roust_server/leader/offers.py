"""Lines of jobs that wait for the same thing."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from roust_protocol.model.job import JobKey

Cause = TypeVar("Cause")


class Offer(NamedTuple):
    urgency: int  # the lowest goes first
    arrival: int
    job: JobKey


class Lines(Generic[Cause]):
    def __init__(self) -> None:
        self.by_cause: dict[Cause, dict[JobKey, Offer]] = {}
        self._joined: dict[JobKey, frozenset[Cause]] = {}

    def join(self, offer: Offer, causes: Iterable[Cause]) -> None:
        if causes := tuple(causes):
            self._joined[offer.job] = frozenset(causes)
        for cause in causes:
            self.by_cause.setdefault(cause, {})[offer.job] = offer

    def leave(self, job: JobKey) -> list[Cause]:
        """Returns the causes for which nobody waits any more."""
        ended = []
        for cause in self._joined.pop(job, ()):
            del self.by_cause[cause][job]
            if not self.by_cause[cause]:
                del self.by_cause[cause]
                ended.append(cause)
        return ended
