"""Nomad's lists: `prefix`, `filter`, `per_page`, `next_token` and `reverse`, over the leader's pages."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from typing import Any, TypeVar, cast
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from roust_gateway.call import Call
from roust_gateway.shapes.common import Json
from roust_gateway.streams import Chunks, Stream
from roust_protocol.queries import MAX_PAGE, Paged, Query
from roust_protocol.views import Page

P = TypeVar("P", bound=Page[Any])

Rows = list[Sequence[Json]]  # what each record of a page shows as, which may be nothing

_MOST_HELD = 20_000  # a longer list is sent as it comes


async def listing(
    call: Call,
    query: Paged,
    kind: type[P],
    shape: Callable[[P], Rows | Awaitable[Rows]],
    fields: Callable[[Any], Json] = lambda _: {},
) -> object:
    """A filter sees what a record shows as, overlaid with its `fields`."""
    query = replace(
        query,
        prefix=query.prefix or call.text("prefix"),
        start=unquote(call.text("next_token")),
        reverse=call.flag("reverse"),
    )
    pages, held = _pages(call, query, kind, shape, fields), list[bytes]()
    async for page in pages:
        held += page
        if len(held) > _MOST_HELD and not call.number("per_page"):
            return await Stream.begin(_as_list(held, pages))
    return msgspec.Raw(b"[%b]" % b",".join(held))


def listing_by_name(call: Call, rows: Iterable[Json]) -> list[Json]:
    """For a short list that the leader gives whole, in the order of its names."""
    prefix, start, test = call.text("prefix"), unquote(call.text("next_token")), _filter_of(call)
    kept = [row for row in rows if row["Name"].startswith(prefix) and (not test or test(row))]
    if call.flag("reverse"):
        kept = [row for row in reversed(kept) if not start or row["Name"] <= start]
    else:
        kept = [row for row in kept if row["Name"] >= start]
    room = call.number("per_page") or len(kept)
    call.next_token = quote(kept[room]["Name"]) if len(kept) > room else ""
    return kept[:room]


async def _pages(
    call: Call,
    query: Paged,
    kind: type[P],
    shape: Callable[[P], Rows | Awaitable[Rows]],
    fields: Callable[[Any], Json],
) -> AsyncGenerator[list[bytes], None]:
    test, room, fetch = _filter_of(call), call.number("per_page") or 2**62, call.watch
    limit = MAX_PAGE if test else min(room, MAX_PAGE)
    while True:
        page = await fetch(cast(Query, replace(query, limit=limit)), kind)
        rows, fetch = shape(page), call.ask
        rows = rows if isinstance(rows, list) else await rows
        if test:
            rows = [
                [r for r in row if test(r | fields(record))]
                for record, row in zip(page.rows, rows, strict=True)
            ]
        kept = [position for position, row in enumerate(rows) if row]
        if len(kept) > room:  # ask again for just enough, to learn where the next page starts
            limit = kept[room]
            continue
        yield [msgspec.json.encode(shown) for row in rows for shown in row]
        room -= len(kept)
        if not (room and page.next):
            call.next_token = quote(page.next)
            return
        query, limit = replace(query, start=page.next), MAX_PAGE if test else min(room, MAX_PAGE)


def _filter_of(call: Call) -> Callable[[Json], bool] | None:
    if not (text := call.text("filter")):
        return None
    from roust_gateway.filters import parse_filter  # the gateway starts sooner without its parser

    return parse_filter(text)


async def _as_list(first: list[bytes], rest: AsyncGenerator[list[bytes], None]) -> Chunks:
    async with aclosing(rest):
        yield b"[" + b",".join(first)
        first.clear()
        async for page in rest:
            yield b",".join([b"", *page])
        yield b"]"
