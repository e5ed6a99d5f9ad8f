"""A message that may leave the leader once the round's batch is acknowledged."""

from typing import NamedTuple


class Outgoing(NamedTuple):
    subject: str
    message: object
    reply: str = ""
