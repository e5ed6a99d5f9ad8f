"""What one server process needs to start."""

from msgspec import Struct

from roust_protocol.credentials import Credential
from roust_server.settings import Settings


class ServerConfig(Struct, frozen=True, omit_defaults=True):
    name: str
    storage: Credential  # reaches JetStream
    front: Credential  # reaches nodes and clients, and nothing else
    replicas: int
    settings: Settings = Settings()
