"""The stream of changes to jobs, allocs, evaluations, nodes and rollouts."""

from collections.abc import AsyncIterator, Sequence
from typing import get_args

from roust.caller import LONG_POLL, Caller
from roust_protocol import queries
from roust_protocol.errors import RoustError
from roust_protocol.queries import EventTopic
from roust_protocol.views import ClusterEvent, EventPage


class EventsMissed(RoustError):
    """Servers keep only the latest events, and none from before they started."""


class Events(Caller):
    async def index(self) -> int:
        """Where the cluster's history stands now."""
        return (await self._call(queries.ReadEvents(self.namespace), EventPage)).through

    async def events(
        self, *topics: EventTopic, keys: Sequence[str] = (), after: int | None = None
    ) -> AsyncIterator[ClusterEvent]:
        """Changes without end: those after an index, or from when iteration begins. 0 is for all kept.

        `keys` narrows the topics to those ids, jobs or nodes. Raises EventsMissed rather than leave a gap.
        """
        wanted = dict.fromkeys(topics or (get_args(EventTopic) if keys else ()), tuple(keys) or ("*",))
        while True:
            read = queries.ReadEvents(self.namespace, wanted, after)
            page, _ = await self.call(read, EventPage, after=after, wait=0 if after is None else LONG_POLL)
            if page.missed and after:
                raise EventsMissed(
                    f"some events after index {after} are no longer kept; list what you need, and begin again"
                )
            for event in page.events:
                yield event
            after = page.through
