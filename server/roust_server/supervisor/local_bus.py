"""This server's nats-server: its configuration, its certificate and its process."""

import ipaddress
import shutil
import signal
import time
from contextlib import ExitStack
from pathlib import Path

from roust_protocol.daemon import listening_socket
from roust_protocol.errors import RoustError
from roust_protocol.files import write_private
from roust_protocol.model.members import Server, address_of
from roust_server.bus.authority import Authority
from roust_server.bus.certificates import CertificateAuthority
from roust_server.bus.nats_server import CA_CERTIFICATE, CERTIFICATE, BusPlan, NatsServer, configuration
from roust_server.config import ServerConfig
from roust_server.supervisor.bus_log import BusLog
from roust_server.supervisor.bus_metadata import BusMetadata
from roust_server.supervisor.child import Child
from roust_server.supervisor.folder import ServerFolder

_EVERYWHERE = "0.0.0.0"
_ROOM_TO_STORE = 4 * 2**20


def listening_host(config: ServerConfig, me: Server) -> str:
    """Raises RoustError unless all of the server's ports are free there."""
    host = config.bind or (me.host if _is_loopback(me.host) else _EVERYWHERE)
    with ExitStack() as held:
        for port, flag in ((me.port, "--port"), (me.port + 1, "--port"), (config.http_port, "--http-port")):
            held.enter_context(listening_socket(host, port, flag))
    return host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class LocalBus:
    def __init__(
        self,
        program: NatsServer,
        folder: ServerFolder,
        authority: Authority,
        me: Server,
        config: ServerConfig,
    ) -> None:
        self.program = program
        self.certificate_expires_at = 0.0
        self.plan: BusPlan | None = None
        self.metadata: BusMetadata | None = None  # a lone server's bus has none
        self._folder, self._authority, self._me = folder, authority, me
        self.host = listening_host(config, me)
        self._certificate_life = config.timings.certificate_life
        self._to_drop: list[Path] = []
        self._config_file = folder.path / "nats.conf"
        self.process = Child(
            "nats-server", [program.path, "--config", str(self._config_file)], BusLog().take, self._prepare
        )

    @property
    def address(self) -> str:
        return address_of("127.0.0.1" if self.host in (_EVERYWHERE, "::") else self.host, self._me.port)

    @property
    def mesh(self) -> str:
        return self.plan.mesh if self.plan else ""

    @property
    def has_room(self) -> bool:
        return shutil.disk_usage(self._folder.path).free >= _ROOM_TO_STORE

    async def run(self, mesh: str, peers: tuple[Server, ...]) -> None:
        """Start it, move it to another bus, or bring it up to date, as needed. Raises Unwritable."""
        folder = self._folder
        plan = BusPlan(
            self._me, self.host, folder.bus(mesh), mesh, peers if mesh else (), folder.certificates
        )
        if mesh != self.mesh:
            await self.stop()
        renewing = self.certificate_expires_at - time.time() < self._certificate_life * 2 / 3
        if renewing:
            self._renew_certificate()
        if plan != self.plan:
            write_private(self._config_file, configuration(self.program, plan, self._authority))
        if renewing or plan != self.plan:
            self.process.send(signal.SIGHUP)
        if self.plan is None:
            self.metadata = BusMetadata(plan.folder, self._authority.system.public) if mesh else None
        self.plan = plan
        self.process.start()

    def copy_afresh(self, stream: str, group: str) -> None:
        """Drop this server's copy of a stream. nats-server then fetches it from the stream's leader."""
        assert self.plan
        store, keys = self.plan.folder / "jetstream", self._authority
        self._to_drop = [
            store / keys.account.public / "streams" / stream,
            store / keys.system.public / "_js_" / group,
        ]
        self.process.send(signal.SIGINT)

    async def stop(self) -> None:
        await self.process.stop(signal.SIGINT)  # it ignores SIGTERM once it has begun to hand over
        self.plan = None

    def _prepare(self) -> None:
        if not self.has_room:
            raise RoustError(f"the disk of {self._folder.path} is full; free some space outside that folder")
        while self._to_drop:
            shutil.rmtree(self._to_drop.pop(0), ignore_errors=True)
        if self.metadata:
            self.metadata.repair()

    def _renew_certificate(self) -> None:
        ca, expiry = (
            CertificateAuthority(self._authority.ca, self._authority.ca_key),
            time.time() + self._certificate_life,
        )
        write_private(self._folder.certificates / CA_CERTIFICATE, ca.pem)
        write_private(self._folder.certificates / CERTIFICATE, ca.issue(self._me.host, expiry))
        self.certificate_expires_at = expiry
