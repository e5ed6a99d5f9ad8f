"""All that the checks go by, and the asking for it."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from msgspec import Struct

from roust import Client
from roust_cli.survey import Survey, survey_now
from roust_protocol.errors import Denied, NotFound, Unreachable
from roust_protocol.health import ServerHealth
from roust_protocol.model.members import Token
from roust_protocol.model.records import Alloc
from roust_protocol.model.rights import EVERY_NAMESPACE, Capability
from roust_protocol.timings import Timings
from roust_protocol.views import JobView, NodeView

T = TypeVar("T")

_LISTING_PATIENCE = 10.0


class Unseen(Exception):
    """Stands for a part that could not be had, and says why. A check that needs it is skipped."""


NO_LEADER = "it needs a leader"


class Evidence(Struct, frozen=True):
    survey: Survey
    now: float  # by the leader's clock, if that could be read
    own_clock_offset: float | Unseen = Unseen(NO_LEADER)  # how far this machine is ahead of the leader
    own_token: Token | Unseen = Unseen(NO_LEADER)
    tokens: list[Token] | Unseen = Unseen(NO_LEADER)
    nodes: list[NodeView] | Unseen = Unseen(NO_LEADER)
    jobs: list[JobView] | Unseen = Unseen(NO_LEADER)  # those that the token may list
    cut_off: list[Alloc] | Unseen = Unseen(NO_LEADER)  # on nodes that are down, likewise

    @property
    def servers(self) -> list[ServerHealth]:
        """Raises Unseen."""
        if self.survey.servers is None:
            raise Unseen("no server reports its health")
        if not self.survey.servers:
            raise Unseen("a dev cluster's servers report no health")
        return self.survey.servers

    @property
    def servers_up(self) -> list[ServerHealth]:
        """What the others last said may no longer be so."""
        return [server for server in self.servers if server.up]

    @property
    def timings(self) -> Timings:
        """The leader's, which are those in force; or else any server's."""
        up = [server for server in self.survey.servers or () if server.up]
        leading = [server for server in up if server.name == self.survey.leader]
        return next((server.timings for server in leading + up), Timings())

    def check_sees_all(self, capability: Capability) -> None:
        """Listings leave out what the token may not see, without saying so."""
        if not seen(self.own_token).rights.allow(capability, EVERY_NAMESPACE):
            raise Unseen(f"other namespaces need a token with {capability}@*")


def seen(part: T | Unseen) -> T:
    if isinstance(part, Unseen):
        raise part
    return part


async def gather_evidence() -> Evidence:
    """Raises Unreachable or Denied if there is no connecting at all."""
    survey = await survey_now()
    if not survey.leader:
        return Evidence(survey, time.time())
    async with Client.connect(namespace=EVERY_NAMESPACE, patience=_LISTING_PATIENCE) as client:
        offset = await _asked(_own_clock_offset(client), "operator-read")
        own_token, tokens, nodes, jobs = await asyncio.gather(
            _asked(client.own_token()),
            _asked(client.tokens(), "management"),
            _asked(client.nodes(), "node-read"),
            _asked(client.jobs()),
        )
        cut_off = nodes if isinstance(nodes, Unseen) else await _asked(_cut_off_allocs(client, nodes))
    now = time.time() - (0 if isinstance(offset, Unseen) else offset)
    return Evidence(survey, now, offset, own_token, tokens, nodes, jobs, cut_off)


async def _asked(question: Awaitable[T], needs: Capability | None = None) -> T | Unseen:
    try:
        return await question
    except Denied as denial:
        return Unseen(f"it needs a token with {needs}" if needs else str(denial))
    except (NotFound, Unreachable) as error:
        return Unseen(str(error))


async def _own_clock_offset(client: Client) -> float:
    """The least that fits: the leader read its clock at some instant between our two readings."""
    before, leaders, after = time.time(), (await client.roster()).now, time.time()
    return min(max(leaders, before), after) - leaders


async def _cut_off_allocs(client: Client, nodes: list[NodeView]) -> list[Alloc]:
    down = (view.node.name for view in nodes if view.node.status == "down" and view.allocs)
    return [alloc for allocs in await asyncio.gather(*map(client.node_allocs, down)) for alloc in allocs]
