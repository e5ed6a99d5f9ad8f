"""Asking nats-server to change itself, through its system account."""

import msgspec

from roust_protocol.bus import NoAnswer
from roust_protocol.connection import Connection
from roust_server.bus.authority import ACCOUNT_UPDATE


class _Verdict(msgspec.Struct):
    error: object = None


class Administration:
    def __init__(self, system: Connection, timeout: float) -> None:
        self._system = system
        self._timeout = timeout

    async def update_account(self, jwt: str) -> bool:
        """Every server that is up gets it, and the others fetch it within seconds of their return."""
        try:
            answer = await self._system.request(ACCOUNT_UPDATE, jwt.encode(), self._timeout)
        except NoAnswer:
            return False
        return msgspec.json.decode(answer, type=_Verdict).error is None
