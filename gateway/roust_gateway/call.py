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
from roust_protocol.commands import Command
from roust_protocol.durations import parse_duration
from roust_protocol.errors import NotFound, RoustError, quoted
from roust_protocol.model.job import JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Alloc
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.queries import GetAlloc, Query
from roust_protocol.requests import MAX_WAIT, Body

T = TypeVar("T")

LONGEST_WAIT = 300.0
WHOLE_ID = 36

_TRUTH = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


def flag_of(http: HTTPConnection, name: str, default: bool = False) -> bool:
    if (given := http.query_params.get(name, "").lower()) and given not in _TRUTH:
        raise HttpError(400, f"the parameter {name} is {quoted(given)}; give true or false")
    return _TRUTH.get(given, default)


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
        if not self.part("job"):
            raise HttpError(400, "missing job ID: the path has none")
        if self.namespace == EVERY_NAMESPACE:
            raise HttpError(400, 'a job is in one namespace; name it instead of "*"')
        return JobKey(self.namespace, self.part("job"))

    def refuse(self, *parameters: str) -> None:
        for name in parameters:
            if self.text(name) not in ("", "0"):
                raise HttpError(400, f"the parameter {name} is not supported; leave it out")

    def text(self, name: str, default: str = "") -> str:
        return self.http.query_params.get(name) or default

    def flag(self, name: str, default: bool = False) -> bool:
        return flag_of(self.http, name, default)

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
        if len(alloc) != WHOLE_ID:  # a script's slip must not hit another alloc
            raise HttpError(
                400, f"alloc lookup failed: {quoted(alloc)} is no whole id; give all 36 characters"
            )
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

        def is_over() -> bool:
            return not after or (self.index or 0) > after or clock() >= deadline

        while True:  # the leader holds a query for a shorter time than Nomad does
            wait = min(max(deadline - clock(), 0.0), MAX_WAIT) if after else 0.0
            try:
                value, self.index = await self.client.call(query, kind, after=after or None, wait=wait)
            except RoustError as error:
                self.index = error.index
                if not isinstance(error, NotFound) or is_over():
                    raise
            else:
                if is_over():
                    break
        if after:
            await self.http.app.state.turnstile.take_turn()
        return value

    def _wait(self) -> float:
        try:
            return min(parse_duration(self.text("wait", "0")) or LONGEST_WAIT, LONGEST_WAIT)
        except ValueError as error:
            raise HttpError(400, f"Invalid wait time: {error}") from None
