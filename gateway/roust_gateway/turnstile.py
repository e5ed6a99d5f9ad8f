"""A change may wake a crowd of blocking queries. They go on one by one, so that others get in between."""

import asyncio

_turn = asyncio.Lock()


async def take_turn() -> None:
    async with _turn:
        await asyncio.sleep(0)  # the loop reads its sockets before the next is let through
