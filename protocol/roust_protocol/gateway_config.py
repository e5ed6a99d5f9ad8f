"""What a server tells its gateway, which is on a floor above it."""

from msgspec import Struct

from roust_protocol.model.members import address_of

HTTP_PORT = 4646


class GatewayConfig(Struct, frozen=True):
    name: str
    host: str
    port: int
    servers: tuple[str, ...]  # of the bus, its own first
    ca: bytes = b""
    certificate: str = ""  # a PEM file that holds the key too; without one it speaks plain HTTP

    def url(self, host: str) -> str:
        return f"{'https' if self.certificate else 'http'}://{address_of(host, self.port)}"
