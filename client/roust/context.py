"""Finding the cluster: a token that is given, else $ROUST_TOKEN, else the context that is saved."""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec.structs import replace

from roust_protocol.bus import Bus
from roust_protocol.credentials import Credential, parse_addresses
from roust_protocol.errors import RoustError, Unreachable
from roust_protocol.files import context_path, roust_home, write_json

_PATIENCE_PER_SERVER = 1.0  # one that is frozen or cut off takes this long to give up on


def usual_namespace() -> str:
    return os.environ.get("ROUST_NAMESPACE") or os.environ.get("NOMAD_NAMESPACE") or "default"


@contextlib.asynccontextmanager
async def connected(context: Path | None, token: str | None) -> AsyncIterator[Bus]:
    """$ROUST_SERVERS overrides the addresses. A context keeps those that it learns."""
    from roust_protocol.connection import Connection  # `import roust` is quicker without nats-py

    if token is None and context is None:
        token = os.environ.get("ROUST_TOKEN") or None
    context = context or context_path(roust_home())
    if token is None and not context.exists():
        raise Unreachable(
            f"there is no cluster to talk to ({context} is missing);"
            " `roust dev up` starts one, and `roust login` saves a token for another"
        )
    saved = Credential.load(context) if token is None else Credential.from_token(token)
    servers = parse_addresses(os.environ.get("ROUST_SERVERS", "")) or saved.servers
    bus = await Connection.open(replace(saved, servers=servers), _PATIENCE_PER_SERVER * (len(servers) + 1))
    try:
        yield bus
    finally:
        if token is None and bus.credential != saved:
            with contextlib.suppress(RoustError):
                if Credential.load(context) == saved:  # else somebody has logged in meanwhile
                    write_json(context, bus.credential)
        await bus.aclose()
