"""A token is a credential for the bus, so each token in use has a connection of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from roust import Client
from roust.transport import Transport
from roust_gateway.errors import HttpError
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.errors import Denied
from roust_protocol.subjects import NAME

MAX_TOKENS = 1000  # in use at once

_IDLE = 60.0
_PATIENCE_PER_SERVER = 1.0


@dataclass
class _Line:
    opening: asyncio.Task[Connection]
    client: Client | None = None
    users: int = 0
    used: bool = True  # since the last sweep


class Clients:
    def __init__(self, servers: tuple[str, ...], ca: bytes) -> None:
        self._servers, self._ca = servers, ca
        self._lines: dict[str, _Line] = {}

    @asynccontextmanager
    async def of(self, token: str) -> AsyncIterator[Client]:
        """Raises Denied unless the bus accepts the token. The leader checks each request afresh."""
        if token not in self._lines:
            await self._add_line(token)
        line = self._lines[token]
        line.users += 1
        try:
            if line.client is None:
                connection = await asyncio.shield(line.opening)
                line.client = line.client or Client(Transport(connection))
            yield line.client
        finally:
            line.users, line.used = line.users - 1, True

    async def close_idle_lines(self) -> None:
        while True:
            await asyncio.sleep(_IDLE)
            idle = [token for token, line in self._lines.items() if not (line.users or line.used)]
            for line in self._lines.values():
                line.used = False
            await self._close(idle)

    async def _add_line(self, token: str) -> None:
        credential = self._credential_in(token)
        if len(self._lines) >= MAX_TOKENS:
            await self._close([token for token, line in self._lines.items() if not line.users][:1])
        if len(self._lines) >= MAX_TOKENS:
            raise HttpError(429, f"{MAX_TOKENS} tokens are in use on this server; try again, or try another")
        if token not in self._lines:
            self._lines[token] = _Line(asyncio.create_task(self._open(token, credential)))

    def _credential_in(self, token: str) -> Credential:
        if not token:
            raise Denied("send a token in X-Nomad-Token; `roust env` prints one as NOMAD_TOKEN")
        credential = Credential.from_token(token)
        if credential.role != "client" or not NAME.fullmatch(credential.name):
            raise Denied("this is no client's token; `roust env` prints one")
        # A token names servers too, but a stranger must not choose where we connect.
        return replace(credential, servers=self._servers, ca=self._ca)

    async def _open(self, token: str, credential: Credential) -> Connection:
        try:
            return await Connection.open(credential, _PATIENCE_PER_SERVER * (len(self._servers) + 1))
        except BaseException:
            self._lines.pop(token, None)
            raise

    async def _close(self, tokens: list[str]) -> None:
        opened = [self._lines.pop(token).opening for token in tokens if self._lines[token].client]
        await asyncio.gather(*(opening.result().aclose() for opening in opened))
