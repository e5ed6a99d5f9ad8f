"""A bare HTTP client. The load shares the cluster's cores, and httpx would take most of them."""

import asyncio
from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httptools
import msgspec

_Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status, self.message = status, message


class Reply(NamedTuple):
    value: Any
    modify_index: int


class _Response:
    """httptools calls these methods as it parses."""

    def __init__(self) -> None:
        self.body, self.index, self.complete = bytearray(), 0, False

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"x-nomad-index":
            self.index = int(value)

    def on_body(self, data: bytes) -> None:
        self.body += data

    def on_message_complete(self) -> None:
        self.complete = True


class Connections:
    """Kept alive, one for each request in flight."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._idle: dict[str, list[_Stream]] = defaultdict(list)

    async def request(self, address: str, path: str, body: object = None) -> Reply:
        """A GET, or with a body a POST."""
        method, data = ("GET", b"") if body is None else ("POST", msgspec.json.encode(body))
        head = (
            f"{method} /v1/{path} HTTP/1.1\r\nHost: {urlsplit(address).netloc}\r\n"
            f"X-Nomad-Token: {self._token}\r\nContent-Length: {len(data)}\r\n\r\n"
        )
        reader, writer = await self._take(address)
        parser = httptools.HttpResponseParser(response := _Response())
        try:
            writer.write(head.encode() + data)
            while not response.complete:
                if not (received := await reader.read(2**20)):
                    raise ConnectionError(f"{address} hung up on {path}")
                parser.feed_data(received)
        except BaseException:
            writer.close()
            raise
        self._idle[address].append((reader, writer))
        if (status := parser.get_status_code()) != 200:
            raise Refused(status, response.body.decode())
        return Reply(msgspec.json.decode(response.body), response.index)

    def close(self) -> None:
        for streams in self._idle.values():
            for _, writer in streams:
                writer.close()

    async def _take(self, address: str) -> _Stream:
        while self._idle[address]:
            reader, writer = self._idle[address].pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        url = urlsplit(address)
        return await asyncio.open_connection(url.hostname, url.port)
