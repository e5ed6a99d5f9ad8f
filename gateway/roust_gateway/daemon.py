"""The gateway process: `python -m roust_gateway.daemon CONFIG`."""

import asyncio
import gc
import resource
import socket
import ssl
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import structlog
import uvicorn

from roust_gateway.app import application
from roust_gateway.clients import Clients
from roust_gateway.heads import BoundedHeads
from roust_protocol.daemon import listening_socket, run_daemon
from roust_protocol.files import read_json
from roust_protocol.gateway_config import GatewayConfig

log = structlog.get_logger()

MAX_CONNECTIONS = 10_000
MAX_SOCKET_MESSAGE = 2**20

_KEEP_ALIVE = 120  # longer than Go's clients keep a connection, so that it is they who close it
_GOODBYE = 1
_CERTIFICATE_LOOK = 1.0
_NOTICE_VANISHED_PEERS = (
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 15),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3),
)


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


async def run_gateway(config: GatewayConfig) -> None:
    clients = Clients((config.bus, *(peer.address for peer in config.peers)), config.ca)
    settings = uvicorn.Config(
        application(config, clients),
        http=BoundedHeads,
        ws="websockets-sansio",
        ws_max_size=MAX_SOCKET_MESSAGE,
        ws_ping_interval=None,  # no pong is read while a command takes no input
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=_KEEP_ALIVE,
        ssl_certfile=config.certificate or None,
    )
    settings.load()
    server, listener = _Server(settings), listening_socket(config.host, config.port, "--http-port")
    for level, option, value in _NOTICE_VANISHED_PEERS:  # accepted sockets inherit these
        listener.setsockopt(level, option, value)
    gc.freeze()
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(clients.close_idle_lines(), name="idle lines")
            if settings.ssl:
                tasks.create_task(
                    _follow_renewals(settings.ssl, Path(config.certificate)), name="certificate"
                )
            await server.serve([listener])
    finally:
        await _say_goodbye(server, listener)


async def _say_goodbye(server: _Server, listener: socket.socket) -> None:
    """Commands get their answers. Waits and streams are cut, and their clients ask another server."""
    for listening in getattr(server, "servers", [listener]):
        listening.close()
    if server.server_state.tasks:
        await asyncio.wait(server.server_state.tasks, timeout=_GOODBYE)
    for connection in list(server.server_state.connections):
        connection.transport.abort()
    if server.server_state.tasks:
        await asyncio.wait(server.server_state.tasks, timeout=_GOODBYE)


async def _follow_renewals(context: ssl.SSLContext, certificate: Path) -> None:
    loaded = None
    while True:
        try:
            if (changed := certificate.stat().st_mtime_ns) != loaded:
                loaded = changed
                context.load_cert_chain(certificate)
        except OSError as error:
            log.error(f"cannot read {certificate}: {error}")
        await asyncio.sleep(_CERTIFICATE_LOOK)


if __name__ == "__main__":
    gc.set_threshold(20_000, 20, 100)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gateway = read_json(Path(sys.argv[1]), GatewayConfig)
    run_daemon(gateway.me.name, run_gateway(gateway))
