"""One HTTP request: its parameters in Nomad's conventions, and the way to the leader."""

import asyncio
import re
from contextlib import suppress
from typing import TypeVar
from urllib.parse import unquote

from starlette.requests import HTTPConnection, Request

from roust import Client
from roust_gateway.bodies import B, decoded, read_json
from roust_gateway.errors import HttpError
from roust_gateway.turnstile import take_turn
from roust_protocol.commands import Command
from roust_protocol.durations import parse_duration
from roust_protocol.errors import NotFound, RoustError, quoted
from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc, Outcome
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.queries import GetAlloc, Query
from roust_protocol.requests import MAX_WAIT, Body

T = TypeVar("T")

LONGEST_WAIT = 300.0

_TRUTH = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


class Call:
    def __init__(self, http: HTTPConnection, client: Client) -> None:
        self.http = http
        self.namespace = self.text("namespace") or http.headers.get("x-nomad-namespace") or "default"
        self.client = client.in_namespace(self.namespace)
        self.index: int | None = None  # for the reply's headers, as is the next
        self.next_token = ""
        if (region := self.text("region")) not in ("", "global"):
            raise HttpError(400, f'No path to region {quoted(region)}: there is only "global"')

    def part(self, name: str) -> str:
        """Of the path. Routes match before it is decoded, so that an id may hold a slash."""
        return unquote(self.http.path_params[name])

    @property
    def job(self) -> JobKey:
        return JobKey(self.namespace, self.part("job"))

    def text(self, name: str, default: str = "") -> str:
        return self.http.query_params.get(name) or default

    def flag(self, name: str, default: bool = False) -> bool:
        if (given := self.text(name).lower()) and given not in _TRUTH:
            raise HttpError(400, f"the parameter {name} is {quoted(given)}; give true or false")
        return _TRUTH.get(given, default)

    def number(self, name: str, default: int = 0) -> int:
        if (given := self.text(name)) and not re.fullmatch("[0-9]{1,18}", given):
            raise HttpError(400, f"Invalid {name} {quoted(given)}: give a whole number of up to 18 digits")
        return int(given or default)

    async def body(self, kind: type[B]) -> B:
        assert isinstance(self.http, Request)
        return decoded(kind, await read_json(self.http))

    async def ask(self, query: Body, kind: type[T]) -> T:
        return (await self.client.call(query, kind))[0]

    async def namespace_of(self, alloc: str) -> str:
        """In Nomad an alloc's id is enough, whatever namespace the request names."""
        with suppress(NotFound):  # the token may be allowed to act on an alloc that it may not read
            return (await self.ask(GetAlloc(EVERY_NAMESPACE, alloc), Alloc)).job.namespace
        return self.namespace

    async def command(self, command: Command) -> Outcome:
        outcome, self.index = await self.client.call(command, Outcome)
        return outcome

    async def watch(self, query: Query, kind: type[T]) -> T:
        """The query that gives the reply its index. With `?index=N`, it waits for that to pass N."""
        after, clock = self.number("index"), asyncio.get_running_loop().time
        deadline = clock() + self._wait()
        while True:
            began = clock()
            wait = min(max(deadline - began, 0.0), MAX_WAIT) if after else 0.0
            try:
                value, self.index = await self.client.call(query, kind, after=after or None, wait=wait)
            except RoustError as error:
                self.index = error.index
                if not self._should_wait_on(after, wait, clock() - began):
                    raise
            else:
                if after:
                    await take_turn()
                if not self._should_wait_on(after, wait, clock() - began):
                    return value

    def _should_wait_on(self, after: int, asked: float, held: float) -> bool:
        """The leader holds a query for a shorter time than Nomad does, and some not at all."""
        return self.index is not None and self.index <= after and asked == MAX_WAIT and held > asked / 2

    def _wait(self) -> float:
        try:
            return min(parse_duration(self.text("wait", "0")) or LONGEST_WAIT, LONGEST_WAIT)
        except ValueError as error:
            raise HttpError(400, f"Invalid wait time: {error}") from None
