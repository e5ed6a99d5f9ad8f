"""What all of the client's methods are made of."""

import sys
from collections.abc import AsyncIterator
from typing import TypeVar, cast

from msgspec.structs import replace

from roust.transport import Transport
from roust_protocol import queries, requests
from roust_protocol.views import Page

T = TypeVar("T")

LONG_POLL = 5.0


class Caller:
    def __init__(self, transport: Transport, namespace: str = "default") -> None:
        self._transport = transport
        self.namespace = namespace

    async def call(
        self, body: requests.Body, kind: type[T], *, after: int | None = None, wait: float = 0.0
    ) -> tuple[T, int]:
        """Any request of the protocol: its answer, and the index of the state that the answer came from.

        A query waits up to `wait` seconds for an answer that may have changed since the index `after`.
        """
        return await self._transport.call(body, kind, after, wait)

    async def _call(self, body: requests.Body, kind: type[T]) -> T:
        return (await self.call(body, kind))[0]

    async def _list(self, query: queries.Paged, kind: type[Page[T]], limit: int | None = None) -> list[T]:
        """The leader gives a page at a time, so that a long listing delays nobody."""
        rows: list[T] = []
        most = sys.maxsize if limit is None else limit
        while len(rows) < most:
            query = replace(query, limit=min(most - len(rows), queries.MAX_PAGE))
            page = await self._call(cast(queries.Query, query), kind)
            rows += page.rows
            if not page.next:
                break
            query = replace(query, start=page.next)
        return rows

    async def _watch(self, query: queries.Query, kind: type[T]) -> AsyncIterator[T]:
        index = None
        while True:
            value, index = await self.call(query, kind, after=index, wait=0 if index is None else LONG_POLL)
            yield value
