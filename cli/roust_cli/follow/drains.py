"""Following a drain until its node is empty and its turn has ended."""

import asyncio
from collections.abc import AsyncIterator

from roust import Client
from roust.verdicts import FAILED, Verdict
from roust_cli.follow.display import follow
from roust_cli.follow.frames import Frame, Meter
from roust_protocol.reasons import counted
from roust_protocol.views import NodeView

_PAUSE = 0.05  # any change in the cluster wakes a draining node's watchers


async def follow_drain(client: Client, node: str) -> int:
    return await follow(_frames(client, node), "roust node drain")


async def _frames(client: Client, node: str) -> AsyncIterator[Frame]:
    most = 0
    async for view in client.watch_node(node):
        left = 0 if view.node.drained_at is not None else view.allocs
        most = max(most, left)
        meters = [Meter(node, most - left, most, f"{counted(left, 'alloc')} left")]
        yield Frame(meters, waits=view.drain.waits) if view.drain else Frame(meters, verdict=_verdict(view))
        await asyncio.sleep(_PAUSE)


def _verdict(view: NodeView) -> Verdict:
    name = view.node.name
    if view.node.drained_at is None:
        return Verdict(FAILED, f"The drain of {name} was cancelled.")
    cure = f"It gets no work until `roust node eligibility --enable {name}`."
    return Verdict(0, f"{name} is drained, and its turn has ended.", [cure])
