"""Keeping the node's credential young, and saved."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec
import structlog
from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.files import Unwritable
from roust_protocol.keys import Claims
from roust_protocol.node_messages import Renew
from roust_protocol.timings import Timings

log = structlog.get_logger()

_LONGEST_BETWEEN_ASKS = 3600.0


class Renewal:
    """The leader decides when to renew, so this machine's clock does not matter."""

    def __init__(self, connection: Connection, save: Callable[[Credential], None], timings: Timings) -> None:
        self._connection = connection
        self._save = save
        self._timings = timings
        self._next_ask = 0.0

    def renewed(self, jwt: str) -> None:
        credential, life = self._connection.credential, self._timings.credential_life
        self._next_ask = asyncio.get_running_loop().time() + min(life / 10, _LONGEST_BETWEEN_ASKS)
        old, new = Claims.of(credential.jwt), Claims.of(jwt)
        if new.key == old.key and new != old:
            self._connection.credential = replace(credential, jwt=jwt)
            log.info("credential renewed")

    async def run(self) -> None:
        """It also saves the addresses that the connection learns."""
        connection = self._connection
        saved, interruptions = connection.credential, connection.interruptions
        while True:
            await asyncio.sleep(self._timings.heartbeat)
            credential = connection.credential
            if (
                interruptions != connection.interruptions
            ):  # it may be a restored cluster that does not know us
                interruptions, self._next_ask = connection.interruptions, 0.0
            if asyncio.get_running_loop().time() >= self._next_ask:
                await connection.publish(
                    subjects.from_node(credential.name), msgspec.msgpack.encode(Renew(credential.jwt))
                )
            if credential != saved:
                with contextlib.suppress(Unwritable):  # a full disk; it is tried again
                    self._save(credential)
                    saved = credential
