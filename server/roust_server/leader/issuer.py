"""Signing credentials. It goes by what the log holds, never by a receipt, which two requests could share."""

from math import ceil

from msgspec import json

from roust_protocol.commands import AddServer, CreateToken, EnrolNode
from roust_protocol.errors import Refused
from roust_protocol.keys import Claims
from roust_protocol.model.members import Enrolment, digest_of
from roust_protocol.node_messages import Renewed
from roust_protocol.views import Admission, Issued
from roust_server.bus.authority import Authority
from roust_server.events import CredentialRenewed
from roust_server.queries.answers import roster
from roust_server.state.state import State

EarnsSecret = CreateToken | EnrolNode | AddServer


class Issuer:
    def __init__(self, state: State, authority: Authority, credential_life: float) -> None:
        self.credential_life = credential_life
        self._state = state
        self._authority = authority

    def answer(self, command: EarnsSecret, now: float) -> Issued | Admission:
        members, authority = self._state.members, self._authority
        match command:
            case CreateToken() if token := members.tokens.get(digest_of(command.key)):
                return Issued(token.name, authority.client_jwt(token.id, token.key, token.expires_at))
            case EnrolNode() if enrolment := self._enrolment(command.node, command.key):
                return Issued(command.node, self._jwt(enrolment))
            case AddServer() if members.servers.get(command.server.name) == command.server:
                return Admission(roster(self._state, now), json.encode(authority))
        raise Refused("it was granted, but has been withdrawn since; ask again")

    def renewal(self, node: str, jwt: str, now: float) -> CredentialRenewed | None:
        """Once a third of the credential's life has passed, or if the log does not know its key."""
        members, shown = self._state.members, _claims_of(jwt)
        enrolment = members.enrolments.get(node)
        if shown is None or shown.key in members.revocations:
            return None
        if enrolment and enrolment.key == shown.key:
            is_due = enrolment.expires_at - now <= self.credential_life * 2 / 3
        else:
            is_due = shown.name == node and self._authority.node_signer.has_issued(jwt)
        return CredentialRenewed(node, shown.key, now + self.credential_life) if is_due else None

    def renewed(self, node: str, jwt: str) -> Renewed | None:
        """Signing takes time, and every node asks after an outage, so one that is current is sent back."""
        shown = _claims_of(jwt)
        if shown is None or (enrolment := self._enrolment(node, shown.key)) is None:
            return None
        return Renewed(jwt if shown.expires_at == ceil(enrolment.expires_at) else self._jwt(enrolment))

    def _enrolment(self, node: str, key: str) -> Enrolment | None:
        enrolment = self._state.members.enrolments.get(node)
        return enrolment if enrolment and enrolment.key == key and not enrolment.revoked_by else None

    def _jwt(self, enrolment: Enrolment) -> str:
        return self._authority.node_jwt(enrolment.node, enrolment.key, enrolment.expires_at)


def _claims_of(jwt: str) -> Claims | None:
    try:
        return Claims.of(jwt)
    except (ValueError, RecursionError):
        return None
