"""What a server tells its gateway, which is on a floor above it."""

from msgspec import Struct

from roust_protocol.model.members import Server, address_of

HTTP_PORT = 4646


class GatewayConfig(Struct, frozen=True):
    me: Server
    peers: tuple[Server, ...]
    bus: str  # the address of the nats-server beside it
    host: str  # that it listens on
    port: int
    ca: bytes = b""
    certificate: str = ""  # a PEM file that holds the key too; without one it speaks plain HTTP

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{address_of(self.me.host, self.port)}"
