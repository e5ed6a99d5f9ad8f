"""What the shell offers for a parameter that names something in the cluster."""

import asyncio
import re
from collections.abc import Iterable

import click
from click.shell_completion import CompletionItem

from roust import Client
from roust_cli.startup import import_nats_sparingly
from roust_cli.terminal import printable
from roust_cli.wording import short
from roust_protocol.errors import RoustError

_PATIENCE = 0.7  # somebody's finger is on the key
_MOST = 200
# bash puts a name on the command line as it is, where another user's `x;reboot` must not end up.
_HARMLESS = re.compile(r"\w[\w./@+\[\]-]*")


def names_in_cluster(kind: str, ctx: click.Context, start: str) -> list[CompletionItem]:
    """None, and no complaint, if the cluster is slow, absent or unwilling."""
    import_nats_sparingly()
    namespace = None if kind == "namespace" else ctx.params.get("namespace")
    try:
        found = asyncio.run(asyncio.wait_for(_ask(kind, namespace, start), _PATIENCE))
    except (RoustError, TimeoutError):
        return []
    fitting = {name: about for name, about in found if name.startswith(start) and _HARMLESS.fullmatch(name)}
    return [CompletionItem(name, help=printable(fitting[name])) for name in sorted(fitting)[:_MOST]]


async def _ask(kind: str, namespace: str | None, start: str) -> Iterable[tuple[str, str]]:
    async with Client.connect(namespace=namespace) as client:
        if kind == "job":
            return ((job.key.id, job.status) for job in await client.jobs(prefix=start, limit=_MOST))
        if kind == "node":
            return ((view.node.name, view.node.status) for view in await client.nodes())
        if kind == "namespace":
            return ((found.name, "") for found in await client.namespaces())
        if kind == "pool":
            return ((pool.name, pool.description) for pool in await client.node_pools())
        if kind == "evaluation":
            evaluations = await client.evaluations(prefix=start, limit=_MOST)
            return ((short(found.id), found.status) for found in evaluations)
        by_id, newest = await asyncio.gather(*(client.allocs(prefix=p, limit=_MOST) for p in (start, "")))
        names = ((alloc.name, f"on {alloc.node}") for alloc in reversed(newest) if start)
        return [*((short(alloc.id), f"{alloc.name} is {alloc.status}") for alloc in by_id), *names]
