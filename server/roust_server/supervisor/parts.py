"""What a supervisor has: its processes, its connections to the bus, and what it knows."""

import shutil
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing

from roust_protocol import __version__
from roust_protocol.bus import Envelope
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.files import write_json
from roust_protocol.gateway_config import GatewayConfig
from roust_protocol.health import SILENCE, ServerHealth
from roust_protocol.lean import command_for
from roust_server.bus.administration import Administration
from roust_server.bus.copies import Copies, Standing
from roust_server.bus.nats_server import CERTIFICATE, NatsServer
from roust_server.config import ServerConfig
from roust_server.log.jetstream import JetStreamStore
from roust_server.settings import SchedulerConfig, Settings
from roust_server.supervisor.child import Child
from roust_server.supervisor.folder import Membership, ServerFolder
from roust_server.supervisor.gossip import Gossip
from roust_server.supervisor.local_bus import LocalBus

_TIMEOUT = 1.0


class Parts:
    def __init__(
        self, config: ServerConfig, folder: ServerFolder, program: NatsServer, stack: AsyncExitStack
    ) -> None:
        self.folder = folder
        self.membership = folder.membership()
        self.authority = authority = folder.authority()
        self.me = me = self.membership.me
        self.bus = LocalBus(program, folder, authority, me, config)
        scheduling = SchedulerConfig(me.name, self.bus.address, authority, Settings(timings=config.timings))
        self.scheduler = _python("scheduler", "roust_server.daemon", folder, lambda: scheduling)
        self.gateway = _python("gateway", "roust_gateway.daemon", folder, self._gateway_config)
        self._config = config

        self._stack, own_bus = stack, (self.bus.address,)
        self.front = self.connect(authority.for_front(me.name, own_bus))
        storage = self.connect(authority.for_storage(me.name, own_bus))
        self.store, self.copies = JetStreamStore(storage, _TIMEOUT), Copies(storage, _TIMEOUT)
        self.administration = Administration(self.connect(authority.for_system(me.name, own_bus)), _TIMEOUT)

        self.gossip = Gossip(self.health, lambda: self.membership.servers)
        self.standing = Standing()
        self.proposal = ""  # the bus that the first server asks the others to run
        self.bus_with_leader: str | None = None  # the one that had a leader at the last look
        self.stopping = False
        self._pulse_at = -SILENCE

    def connect(self, credential: Credential) -> Connection:
        connection = Connection.in_background(credential)
        self._stack.push_async_exit(aclosing(connection))
        return connection

    def remember(self, membership: Membership) -> None:
        """Raises Unwritable."""
        self.folder.save(membership)
        self.membership = membership

    def start_gateway(self) -> None:
        if self._config.http_port:
            self.gateway.start()

    async def on_pulse(self, _: Envelope) -> None:
        self._pulse_at = time.monotonic()

    def health(self) -> ServerHealth:
        disk, standing = shutil.disk_usage(self.folder.path), self.standing
        return ServerHealth(
            self.me,
            version=__version__,
            bus_version=".".join(map(str, self.bus.program.version)),
            bus=self.proposal
            or self.membership.mesh
            or (self.bus.mesh if self.membership.is_waiting else ""),
            bus_running=self.front.connected,
            bus_has_leader=self.bus_with_leader == self.bus.mesh,
            scheduler_running=self.scheduler.running and time.monotonic() - self._pulse_at < SILENCE,
            stopping=self.stopping,
            holds_log=standing.holds_log and not self.membership.is_waiting,
            copies=standing.copies,
            leads_stream=standing.leads_log,
            lag=standing.lag,
            disk_free=disk.free,
            disk_size=disk.total,
            certificate_expires_at=self.bus.certificate_expires_at,
            timings=self._config.timings,
            http=self._gateway_config().url if self.gateway.running else "",
        )

    def _gateway_config(self) -> GatewayConfig:
        bus, port = self.bus, self._config.http_port
        certificate = str(self.folder.certificates / CERTIFICATE) if self._config.http_tls else ""
        return GatewayConfig(
            self.me, self.membership.peers, bus.address, bus.host, port, self.authority.ca, certificate
        )


def _python(name: str, module: str, folder: ServerFolder, config: Callable[[], object]) -> Child:
    path, written = folder.path / f"{name}.json", None

    def write_config() -> None:
        nonlocal written
        if (current := config()) != written:  # so that it can start again on a full disk
            write_json(path, current)
            written = current

    return Child(f"the {name}", [*command_for(module), str(path)], prepare=write_config)
