"""The tables of who belongs to the cluster."""

from typing import assert_never

from roust_protocol.model.members import Enrolment, Revocation, Server, Token
from roust_server.state.changes import Member, RemoveMember


class Members:
    def __init__(self) -> None:
        self.servers: dict[str, Server] = {}  # by name
        self.tokens: dict[str, Token] = {}  # by id
        self.enrolments: dict[str, Enrolment] = {}  # by node
        self.revocations: dict[str, Revocation] = {}  # by key
        self.revocations_changed = 0  # how often, as a cheap way to notice

    def token_named(self, name: str) -> Token | None:
        return next((token for token in self.tokens.values() if token.name == name), None)

    def is_revoked(self, node: str) -> bool:
        return node in self.enrolments and bool(self.enrolments[node].revoked_by)

    def records(self) -> list[Member]:
        return [
            *self.servers.values(),
            *self.tokens.values(),
            *self.enrolments.values(),
            *self.revocations.values(),
        ]

    def apply(self, change: Member | RemoveMember) -> None:
        match change:
            case Server():
                self.servers[change.name] = change
            case Token():
                self.tokens[change.id] = change
            case Enrolment():
                self.enrolments[change.node] = change
            case Revocation():
                self.revocations[change.key] = change
                self.revocations_changed += 1
            case RemoveMember():
                del getattr(self, change.table)[change.key]
            case _:
                assert_never(change)
