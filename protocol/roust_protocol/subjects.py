"""The subjects on the bus. A credential is limited to those that carry its own name."""

import re

from roust_protocol.errors import Refused, quoted

NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,62}")  # of a node or client: anything else could be a wildcard
_INBOX_TAIL = re.compile(r"(\.\w{1,64}){1,4}", re.ASCII)

LOG = "roust.log"
PING = "roust.ping"
NEW_LEADER = "roust.new-leader"  # so what was asked of the last one will not be answered
ROSTER = "roust.roster"  # from the leader to the servers' supervisors
GOSSIP = "roust.gossip"  # between the servers' supervisors


def check_name(name: str, kind: str) -> str:
    if not NAME.fullmatch(name):
        raise Refused(f'{quoted(name)} cannot name a {kind}; use up to 63 of a-z, 0-9 and "-"')
    return name


def from_node(node: str) -> str:
    return f"roust.up.{node}"


def to_node(node: str) -> str:
    return f"roust.down.{node}"


def from_client(client: str) -> str:
    return f"roust.ask.{client}"


def health(client: str) -> str:
    return f"roust.health.{client}"


def pulse(server: str) -> str:
    """From a scheduler to its supervisor."""
    return f"roust.pulse.{server}"


def reminder(server: str) -> str:
    """To a first server that runs alone, though the others know that the log has moved."""
    return f"roust.reminder.{server}"


def inbox(role: str, name: str) -> str:
    return f"roust.inbox.{role}.{name}"


def is_in_inbox(reply: str, role: str, name: str) -> bool:
    prefix = inbox(role, name)
    return reply.startswith(prefix) and _INBOX_TAIL.fullmatch(reply, len(prefix)) is not None


def name_in(subject: str) -> str:
    """Who sent a message, or is to get it. The bus has checked this; a payload could claim anything."""
    return subject.rpartition(".")[2]
