import asyncio

import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from roust_gateway.sharing import SharedWaits
from roust_gateway.turnstile import Turnstile
from tests.cluster.harness import until


class Crowd:
    """Askers of one question, each of whom can hang up."""

    def __init__(self, size):
        self.asked, self.answer, self.listening = 0, asyncio.Future(), 0
        self.lines = [asyncio.Queue() for _ in range(size)]
        waits = SharedWaits(Turnstile())
        self.askers = [
            asyncio.create_task(waits.share(self._request(line), "token", self._respond))
            for line in self.lines
        ]

    async def hang_up(self, number):
        await until(lambda: self.listening == len(self.lines))
        self.lines[number].put_nowait({"type": "http.disconnect"})
        with pytest.raises(ClientDisconnect):
            await self.askers[number]

    def _request(self, line):
        async def receive():
            self.listening += 1
            return await line.get()

        return Request(
            {"type": "http", "path": "/v1/jobs", "query_string": b"index=7", "headers": []}, receive
        )

    async def _respond(self):
        self.asked += 1
        return await self.answer


async def test_a_shared_wait_outlasts_the_asker_who_began_it():
    crowd, response = Crowd(3), Response()

    await crowd.hang_up(0)
    crowd.answer.set_result(response)

    assert await asyncio.gather(*crowd.askers[1:]) == [response, response]
    assert crowd.asked == 1


async def test_a_wait_ends_when_its_last_asker_hangs_up():
    crowd = Crowd(2)

    await crowd.hang_up(0)
    await crowd.hang_up(1)

    assert crowd.answer.cancelled()
