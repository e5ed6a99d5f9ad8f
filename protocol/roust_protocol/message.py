"""The base of all that a client may ask. On the wire, a request goes by the name of its class."""

from msgspec import Struct


class Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass
