"""Which machine may use a node's name."""

from msgspec.structs import replace

from roust_protocol.commands import EnrolNode, PurgeNode, RevokeNode
from roust_protocol.errors import Refused
from roust_protocol.model.members import Enrolment, Revocation
from roust_protocol.model.receipts import Outcome
from roust_protocol.subjects import check_name
from roust_server.controllers import nodes
from roust_server.events import Commanded, CredentialRenewed
from roust_server.state.changes import Change
from roust_server.state.lookup import find_node
from roust_server.state.state import State


def enrol(state: State, command: EnrolNode, event: Commanded, now: float) -> list[Change]:
    name, members = check_name(command.node, "node"), state.members
    holder, node = members.enrolments.get(name), state.nodes.get(name)
    if command.key in members.revocations:
        raise Refused(f"{name} was revoked; to let it in again, join it with a new token")
    if holder and holder.key == command.key and not holder.revoked_by:
        return [replace(holder, expires_at=max(holder.expires_at, now + event.credential_life))]
    in_force = holder and not holder.revoked_by and holder.expires_at > now
    if in_force or (node and not holder):
        raise Refused(
            f'another machine has joined as "{name}"; give this one a name of its own,'
            f" or, if that one is gone for good, free the name with `roust node revoke {name}`"
        )
    return [Enrolment(name, command.key, now + event.credential_life, event.token)]


def renew(state: State, event: CredentialRenewed) -> list[Change]:
    """A key that the log does not know was enrolled after a backup was taken, and so is the newer."""
    known = state.members.enrolments.get(event.node)
    if known and known.revoked_by:
        return [Revocation(event.key, event.expires_at)]
    if known and known.key == event.key:
        return [replace(known, expires_at=event.expires_at)]
    superseded: list[Change] = [Revocation(known.key, known.expires_at)] if known else []
    return [*superseded, Enrolment(event.node, event.key, event.expires_at)]


def revoke(state: State, command: RevokeNode, actor: str, now: float) -> tuple[list[Change], Outcome]:
    """The leader turns the name away, and the bus the key."""
    name = command.node
    enrolment = state.members.enrolments.get(name) or Enrolment(find_node(state, name).name, "", now)
    changes = nodes.purge(state, PurgeNode(name), now) if name in state.nodes else []
    changes.append(replace(enrolment, revoked_by=actor))
    if enrolment.key:
        changes.append(Revocation(enrolment.key, enrolment.expires_at))
    token, warnings = state.members.tokens.get(enrolment.token), []
    if token and not token.has_expired(now):
        warnings.append(
            f"the token that it joined with is still valid; `roust token revoke {token.name}` ends it"
        )
    return changes, Outcome(name, warnings=tuple(warnings))
