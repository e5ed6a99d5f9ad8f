"""Finding things by the start of their ids, or by a part of their names."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from roust_gateway.bodies import Body
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json
from roust_protocol import queries
from roust_protocol.errors import Denied, quoted
from roust_protocol.model.records import Alloc, Evaluation, Namespace, Node
from roust_protocol.model.scheduling import NodePool
from roust_protocol.views import JobView, Page, Rollout

routes = Routes()

MAX_BY_PREFIX = 20
MAX_BY_NAME = 100
MAX_EXAMINED = 20_000  # of each kind, in a search by name

_Named = tuple[str, str, list[str]]  # what it is, its name, and the ids that lead to it


class _Search(Body):
    context: str = "all"
    prefix: str = ""
    text: str = ""


class _Context(NamedTuple):
    query: Callable[[str], queries.Paged | queries.ListNamespaces | queries.ListNodePools]  # by namespace
    row: type
    id: Callable[[Any], str] = lambda row: row.id
    names: Callable[[Any], Iterator[_Named]] | None = None


def _job_names(job: JobView) -> Iterator[_Named]:
    scope = [job.key.namespace, job.key.id]
    yield "jobs", job.name, scope
    yield from (("groups", group, scope) for group in job.groups)


def _alloc_names(alloc: Alloc) -> Iterator[_Named]:
    yield "allocs", alloc.name, [alloc.job.namespace, alloc.id]


def _node_names(node: Node) -> Iterator[_Named]:
    yield "nodes", node.name, [node.id]


def _namespace_names(namespace: Namespace) -> Iterator[_Named]:
    yield "namespaces", namespace.name, []


def _pool_names(pool: NodePool) -> Iterator[_Named]:
    yield "node_pools", pool.name, []


_CONTEXTS = {
    "jobs": _Context(queries.PageJobs, JobView, lambda job: job.key.id, _job_names),
    "allocs": _Context(queries.PageAllocs, Alloc, names=_alloc_names),
    "nodes": _Context(lambda _: queries.PageNodes(), Node, names=_node_names),
    "evals": _Context(queries.PageEvaluations, Evaluation),
    "deployment": _Context(queries.PageRollouts, Rollout),
    "namespaces": _Context(
        lambda _: queries.ListNamespaces(), Namespace, attrgetter("name"), _namespace_names
    ),
    "node_pools": _Context(lambda _: queries.ListNodePools(), NodePool, attrgetter("name"), _pool_names),
}


@routes.put("/v1/search")
async def by_prefix(call: Call) -> object:
    search, matches, truncations = await call.body(_Search), dict[str, object](), dict[str, bool]()
    for name, context in await _contexts(call, search):
        rows = await _rows(call, search, context, search.prefix, MAX_BY_PREFIX + 1)
        matches[name] = list(map(context.id, rows[:MAX_BY_PREFIX])) or None
        truncations[name] = len(rows) > MAX_BY_PREFIX
    return {"Matches": matches, "Truncations": truncations, "Index": call.index}


@routes.put("/v1/search/fuzzy")
async def by_name(call: Call) -> object:
    search, matches, truncations = await call.body(_Search), dict[str, list[Json]](), dict[str, bool]()
    if len(text := search.text.lower()) < 2:
        raise HttpError(400, f"fuzzy search query must be at least 2 characters, got {len(text)}")
    for name, context in await _contexts(call, search):
        if context.names is None:
            rows = await _rows(call, search, context, text, MAX_BY_NAME + 1)
            found: list[_Named] = [(name, context.id(row), []) for row in rows]
        else:
            rows = await _rows(call, search, context, "", MAX_EXAMINED + 1)
            found = [named for row in rows for named in context.names(row) if text in named[1].lower()]
            found.sort(key=lambda named: (named[1].lower().index(text), len(named[1]), named[1]))
        truncations[name] = len(found) > MAX_BY_NAME or len(rows) > MAX_EXAMINED
        for kind, match, scope in found[:MAX_BY_NAME]:
            matches.setdefault(kind, []).append({"ID": match, "Scope": scope or None})
    return {"Matches": matches, "Truncations": truncations, "Index": call.index}


async def _contexts(call: Call, search: _Search) -> list[tuple[str, _Context]]:
    if search.context != "all" and search.context not in _CONTEXTS:
        raise HttpError(
            400, f"context must be one of {', '.join(_CONTEXTS)} or all; got {quoted(search.context)}"
        )
    await call.client.own_token()
    return [(name, context) for name, context in _CONTEXTS.items() if search.context in ("all", name)]


async def _rows(call: Call, search: _Search, context: _Context, prefix: str, most: int) -> list[Any]:
    """A search of everything passes over what the token may not read."""
    with suppress(*(Denied,) if search.context == "all" else ()):
        asked = context.query(call.namespace)
        if not isinstance(asked, queries.Paged):
            whole = await call.watch(asked, list[context.row])  # type: ignore[name-defined]
            return [row for row in whole if context.id(row).startswith(prefix)]
        query, rows = replace(asked, prefix=prefix), list[Any]()
        while len(rows) < most:
            query = replace(query, limit=min(most - len(rows), queries.MAX_PAGE))
            page = await call.watch(cast(queries.Query, query), Page[context.row])  # type: ignore[name-defined]
            rows, query = rows + page.rows, replace(query, start=page.next)
            if not page.next:
                break
        return rows
    return []
