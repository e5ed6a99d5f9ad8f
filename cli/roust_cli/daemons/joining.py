"""Spending a join token. A cluster that is not there yet is waited for, as machines start in any order."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from roust import Client
from roust_protocol.errors import Unreachable

log = structlog.get_logger()

T = TypeVar("T")

_PATIENCE = 10.0
_RETRY = 0.2


async def join(token: str, ask: Callable[[Client], Awaitable[T]]) -> T:
    """Raises Refused."""
    complaint = ""
    while True:
        try:
            async with Client.connect(token=token, patience=_PATIENCE) as client:
                return await ask(client)
        except Unreachable as error:
            if complaint != str(error):
                log.warning(f"waiting to join: {error}")
            complaint = str(error)
        await asyncio.sleep(_RETRY)
