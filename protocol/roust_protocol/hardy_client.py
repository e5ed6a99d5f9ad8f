"""nats-py's client, repaired so that no frozen server or odd message can end or hang it."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from nats.aio.client import DEFAULT_BUFFER_SIZE, DEFAULT_FLUSH_TIMEOUT, Srv
from nats.aio.client import Client as NatsClient
from nats.aio.transport import TcpTransport
from nats.protocol import parser

from roust_protocol.credentials import TLS_NAME

_RECANCEL = 0.01
_SHUNNED = 3  # times the wait for it: the others go on listing a silent server as live for a while

# nats-py splits a message's first line at any white space, and the server only at blanks. So one form feed in
# a reply subject, from anyone, would cost us the connection.
parser.MSG_RE = re.compile(rb"\AMSG ([^ \n]+) +(\d+) +(([^ \n]+) +)?(\d+)\r\n")
parser.HMSG_RE = re.compile(rb"\AHMSG ([^ \n]+) +(\d+) +(([^ \n]+) +)?(\d+) +(\d+)\r\n")


async def cancel_for_good(task: asyncio.Task[None] | None) -> None:
    """nats-py connects under `wait_for`, which before Python 3.12 can swallow a cancellation."""
    while task and task.cancel():
        await asyncio.wait([task], timeout=_RECANCEL)


class HardyClient(NatsClient):
    """It tries the servers that it was given in turn, and no others."""

    def __init__(self, on_addresses: Callable[[list[str]], None]) -> None:
        super().__init__()
        self._on_addresses = on_addresses
        self._shunned_until: dict[str, float] = {}

    def aim_at(self, addresses: Sequence[str]) -> None:
        """For the next time that it connects. The present server comes after all but the lately silent."""
        present, now = self._current_server and self._current_server.uri.netloc, time.monotonic()
        ordered = sorted(addresses, key=lambda at: (self._shunned_until.get(at, now) > now, at == present))
        self._server_pool.clear()
        self._setup_server_pool([f"nats://{at}" for at in ordered])

    async def close(self) -> None:
        await cancel_for_good(self._reconnection_task)
        await super().close()

    async def flush(self, timeout: int = DEFAULT_FLUSH_TIMEOUT) -> None:
        # The first ping overtakes what is still buffered, so only the answer to a second proves anything.
        await super().flush(timeout)
        await super().flush(timeout)

    async def _connect_to_server(self, s: Srv) -> None:
        """With TLS from the first byte. nats-py adds it to an open stream, of which asyncio complains."""
        s.last_attempt = time.monotonic()
        self._hang_up()
        tls, transport = self.options.get("tls"), TcpTransport()  # type: ignore[no-untyped-call]
        options: dict[str, Any] = {
            "limit": DEFAULT_BUFFER_SIZE,
            "ssl": tls,
            "server_hostname": tls and TLS_NAME,
        }
        patience = self.options["connect_timeout"]
        try:
            async with asyncio.timeout(patience):
                streams = await asyncio.open_connection(s.uri.hostname, s.uri.port, **options)
        except TimeoutError:
            self._shunned_until[s.uri.netloc] = time.monotonic() + _SHUNNED * patience
            raise
        transport._io_reader, transport._io_writer = streams
        self._transport, self._transport_encrypted = transport, bool(tls)

    async def _close(self, status: int, do_cbs: bool = True) -> None:
        self._hang_up()
        await super()._close(status, do_cbs)

    async def _attempt_reconnect(self) -> None:
        self._hang_up()
        await super()._attempt_reconnect()

    def _hang_up(self) -> None:
        """Sending the rest would wait for a frozen server for a minute or more, and fail on a dead one."""
        self._pending, self._pending_data_size = [], 0
        if writer := getattr(self._transport, "_io_writer", None):
            with contextlib.suppress(AttributeError):  # Python 3.11.2, if it is closed already
                writer.transport.abort()

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        if addresses := info.get("connect_urls"):
            self._on_addresses(addresses)

    async def _process_msg(self, *frame: Any) -> None:
        # Otherwise one bad reply subject or header block, from anyone, ends the read loop for good.
        with contextlib.suppress(UnicodeDecodeError, IndexError):
            await super()._process_msg(*frame)
