"""Creating and revoking tokens."""

from roust_protocol.commands import CreateToken, RevokeToken
from roust_protocol.errors import Refused
from roust_protocol.model.members import KEYHOLDER, Revocation, Token, digest_of
from roust_protocol.model.receipts import Outcome
from roust_protocol.subjects import check_name
from roust_server.state.changes import Change, RemoveMember
from roust_server.state.lookup import find_token
from roust_server.state.state import State

MAX_TOKENS = 10_000


def create(state: State, command: CreateToken, actor: str, now: float) -> tuple[list[Change], Outcome]:
    members, rights, token_id = state.members, command.rights, digest_of(command.key)
    name = check_name(command.name or f"{(*rights.cluster, 'token')[0]}-{token_id[:6]}", "token")
    if not rights.cluster and not any(rights.namespaces.values()):
        raise Refused("the token would allow nothing; give it a capability")
    if token_id in members.tokens or command.key in members.revocations:
        raise Refused("that key has been used for another token; make a new one")
    if len(members.tokens) >= MAX_TOKENS:
        raise Refused(f"the cluster has its limit of {MAX_TOKENS:,} tokens; revoke some")
    namesake = members.token_named(name)
    if name == KEYHOLDER or (namesake and not namesake.has_expired(now)):
        raise Refused(f'the token name "{name}" is taken; choose another')
    expires_at = None if command.ttl is None else now + command.ttl
    expired: list[Change] = [RemoveMember("tokens", namesake.id)] if namesake else []
    return [*expired, Token(token_id, name, command.key, rights, actor, now, expires_at)], Outcome(name)


def revoke(state: State, command: RevokeToken) -> list[Change]:
    token = find_token(state, command.name)
    return [RemoveMember("tokens", token.id), Revocation(token.key, token.expires_at)]
