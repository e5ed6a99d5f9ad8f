"""Making a data folder the first server of a cluster, new or restored."""

import time
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from roust_protocol.credentials import Credential
from roust_protocol.files import write_json, write_private
from roust_protocol.keys import Key
from roust_protocol.model.members import JOIN_TTL, KEYHOLDER, Server, Token, digest_of
from roust_protocol.model.rights import ClusterCapability, Rights
from roust_server.bus.authority import Authority
from roust_server.log.founding import seed_of
from roust_server.state.changes import RemoveMember
from roust_server.state.state import State
from roust_server.supervisor.folder import Membership, ServerFolder


class FirstTokens(NamedTuple):
    operator: Credential
    server: Credential
    node: Credential


async def found(folder: ServerFolder, me: Server, authority: Authority, state: State) -> FirstTokens:
    def add_token(stem: str, capability: ClusterCapability, ttl: float | None) -> Credential:
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name, key, now = next(n for n in names if not state.members.token_named(n)), Key("user"), time.time()
        expiry = None if ttl is None else now + ttl
        token = Token(digest_of(key.public), name, key.public, Rights((capability,)), KEYHOLDER, now, expiry)
        state.apply(state.index, [token])
        jwt = authority.client_jwt(token.id, token.key, expiry)
        return Credential((me.address,), "client", token.id, jwt, key.seed, authority.ca)

    former = [RemoveMember("servers", name) for name in state.members.servers]
    state.apply(state.index, [replace(state.cluster, bus="", snapshots=()), *former, me])
    tokens = FirstTokens(
        add_token("operator", "management", None),
        add_token("first-servers", "join-server", JOIN_TTL["server"]),
        add_token("first-nodes", "join-node", JOIN_TTL["node"]),
    )
    write_json(folder.keys, authority)
    write_private(folder.seed(""), await seed_of(state))
    folder.save(Membership(me, state.cluster.id, (me,)))
    return tokens
