"""Signing credentials. It goes by what the log holds, never by a receipt, which two requests could share."""

from msgspec import json

from roust_protocol.errors import Refused
from roust_protocol.model.members import digest_of
from roust_protocol.node_messages import Renewed
from roust_protocol.requests import AddServer, CreateToken, EnrolNode
from roust_protocol.views import Admission, Issued
from roust_server.bus.authority import Authority
from roust_server.events import CredentialRenewed
from roust_server.queries import roster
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
            case EnrolNode() if renewed := self.credential_of(command.node, command.key):
                return Issued(command.node, renewed.jwt)
            case AddServer() if members.servers.get(command.server.name) == command.server:
                return Admission(roster(self._state, now), json.encode(authority))
        raise Refused("it was granted, but has been withdrawn since; ask again")

    def renewal(self, node: str, jwt: str, now: float) -> CredentialRenewed | None:
        """Once a third of the credential's life has passed, or if the node is not enrolled."""
        enrolment = self._state.members.enrolments.get(node)
        if enrolment and enrolment.expires_at - now > self.credential_life * 2 / 3:
            return None
        key = enrolment.key if enrolment else self._authority.key_of_node(node, jwt)
        if key is None or key in self._state.members.revocations:
            return None
        return CredentialRenewed(node, key, now + self.credential_life)

    def credential_of(self, node: str, key: str | None = None) -> Renewed | None:
        enrolment = self._state.members.enrolments.get(node)
        if enrolment is None or enrolment.revoked_by or key not in (None, enrolment.key):
            return None
        return Renewed(self._authority.node_jwt(node, enrolment.key, enrolment.expires_at))
