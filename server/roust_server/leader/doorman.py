"""Telling the bus which keys are revoked. It then drops their connections, on every server."""

import asyncio

from roust_server.state.state import State
from roust_server.world import World


class Doorman:
    def __init__(self, world: World, state: State) -> None:
        self._world = world
        self._state = state
        self._noticed = -1  # so a new leader says it all again
        self._account = ""
        self._changed = asyncio.Event()

    def consider(self) -> None:
        """Call this between batches, when all of the state is acknowledged."""
        members = self._state.members
        if self._noticed != members.revocations_changed:
            self._noticed = members.revocations_changed
            self._account = self._world.authority.account_jwt(members.revocations, self._state.index)
            self._changed.set()

    async def run(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            while not await self._world.update_account(self._account):
                await asyncio.sleep(self._world.settings.timings.ping)
