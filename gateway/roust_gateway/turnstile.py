"""A change may wake a crowd of blocking queries. They go on one by one, so that others get in between."""

import asyncio


class Turnstile:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def take_turn(self) -> None:
        async with self._turn:
            await asyncio.sleep(0)  # the loop reads its sockets before the next is let through
