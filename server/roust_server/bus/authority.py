"""The cluster's keys, and the credentials minted with them.

The bus runs in operator mode. A node's or client's JWT holds only its name: what that name may do comes
from the template of the key that signed it.
"""

from collections.abc import Iterable
from hashlib import sha256
from math import ceil
from secrets import token_hex
from typing import Any

import msgspec

from roust_protocol import subjects
from roust_protocol.credentials import Credential, Role
from roust_protocol.keys import Key
from roust_protocol.model.members import digest_of
from roust_protocol.requests import MAX_WAIT

ACCOUNT_UPDATE = "$SYS.REQ.CLAIMS.UPDATE"
STREAM_ELECTED = "$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED.*"

_UNLIMITED = {"subs": -1, "data": -1, "payload": -1}
_ACCOUNT_LIMITS = _UNLIMITED | {"conn": -1, "imports": -1, "exports": -1, "wildcards": True}
_STORAGE_LIMITS = {"mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
_OWN_NAME = "{{name()}}"
_WHENEVER_ISSUED = 2**40


def _rights(publish: list[str], subscribe: list[str]) -> dict[str, Any]:
    return {"pub": {"allow": publish}, "sub": {"allow": subscribe}, **_UNLIMITED}


def _own_inbox(role: Role, name: str) -> str:
    return f"{subjects.inbox(role, name)}.>"


def _node_rights(name: str) -> dict[str, Any]:
    rights = _rights([subjects.from_node(name)], [subjects.to_node(name), _own_inbox("node", name)])
    return rights | {"resp": {"max": 1, "ttl": int(2 * MAX_WAIT * 1e9)}}  # to answer a forwarded request


def _client_rights(name: str) -> dict[str, Any]:
    return _rights(
        [subjects.from_client(name), subjects.health(name)], [_own_inbox("client", name), subjects.NEW_LEADER]
    )


class Authority(msgspec.Struct, frozen=True):
    operator: Key
    system: Key
    account: Key
    node_signer: Key
    client_signer: Key
    route_password: str  # the port between bus servers is outside operator mode
    ca: bytes = b""  # a certificate and its key; the dev cluster has neither
    ca_key: bytes = b""

    def __repr__(self) -> str:
        return f"Authority({self.fingerprint})"

    @classmethod
    def generate(cls, ca: bytes = b"", ca_key: bytes = b"") -> "Authority":
        accounts = Key("account"), Key("account"), Key("account"), Key("account")
        return cls(Key("operator"), *accounts, token_hex(24), ca, ca_key)

    @property
    def fingerprint(self) -> str:
        return digest_of(self.operator.public)

    def secret(self, purpose: str) -> bytes:
        """32 bytes that only a holder of the keys can know."""
        return sha256(self.operator.seed + purpose.encode()).digest()

    def operator_jwt(self) -> str:
        return self.operator.issue(
            "operator", self.operator.public, "roust", {"system_account": self.system.public}
        )

    def system_jwt(self) -> str:
        return self.operator.issue("account", self.system.public, "system", {"limits": _ACCOUNT_LIMITS})

    def account_jwt(self, revoked: Iterable[str] = (), serial: int = 1) -> str:
        """Of two, the bus keeps the one with the higher serial, which it takes for the time of issue."""
        scopes = [
            {"kind": "user_scope", "key": key.public, "role": role, "template": template}
            for key, role, template in (
                (self.node_signer, "node", _node_rights(_OWN_NAME)),
                (self.client_signer, "client", _client_rights(_OWN_NAME)),
            )
        ]
        claims = {"limits": _ACCOUNT_LIMITS | _STORAGE_LIMITS, "signing_keys": scopes}
        revocations = dict.fromkeys(revoked, _WHENEVER_ISSUED)
        return self.operator.issue(
            "account", self.account.public, "roust", claims | {"revocations": revocations}, iat=serial
        )

    def node_jwt(self, name: str, key: str, expires_at: float | None) -> str:
        return self._scoped(self.node_signer, subjects.check_name(name, "node"), key, expires_at)

    def client_jwt(self, name: str, key: str, expires_at: float | None) -> str:
        return self._scoped(self.client_signer, subjects.check_name(name, "client"), key, expires_at)

    def for_node(self, name: str, servers: tuple[str, ...], expires_at: float | None = None) -> Credential:
        key = Key("user")
        return Credential(
            servers, "node", name, self.node_jwt(name, key.public, expires_at), key.seed, self.ca
        )

    def for_client(self, name: str, servers: tuple[str, ...], expires_at: float | None = None) -> Credential:
        key = Key("user")
        return Credential(
            servers, "client", name, self.client_jwt(name, key.public, expires_at), key.seed, self.ca
        )

    def for_storage(self, name: str, servers: tuple[str, ...]) -> Credential:
        publish = [subjects.LOG, "$JS.API.>", "$KV.>", "$O.>"]
        return self._for_server(self.account, name, servers, publish, [STREAM_ELECTED])

    def for_front(self, name: str, servers: tuple[str, ...]) -> Credential:
        """It answers nodes and clients, so it can reach nothing that is stored."""
        among_servers = [
            subjects.PING,
            subjects.ROSTER,
            subjects.GOSSIP,
            subjects.pulse(name),
            subjects.reminder("*"),
        ]
        inboxes = [_own_inbox("client", "*"), _own_inbox("server", "*")]
        publish = [subjects.to_node("*"), subjects.NEW_LEADER, *inboxes, *among_servers]
        hear = [subjects.from_node("*"), subjects.from_client("*"), subjects.health("*"), *among_servers]
        return self._for_server(self.account, name, servers, publish, hear)

    def for_system(self, name: str, servers: tuple[str, ...]) -> Credential:
        return self._for_server(self.system, name, servers, ["$SYS.REQ.>", "$JS.API.>"], [])

    def for_simulated_nodes(self, servers: tuple[str, ...]) -> Credential:
        """It can pose as any node, so only a dev cluster mints it."""
        key = Key("user")
        jwt = self.account.issue("user", key.public, "simulator", _node_rights("*"))
        return Credential(servers, "node", "simulator", jwt, key.seed, self.ca)

    def _scoped(self, signer: Key, name: str, key: str, expires_at: float | None) -> str:
        expiry = {} if expires_at is None else {"exp": ceil(expires_at)}
        return signer.issue("user", key, name, {"issuer_account": self.account.public}, **expiry)

    def _for_server(
        self, account: Key, name: str, servers: tuple[str, ...], publish: list[str], hear: list[str]
    ) -> Credential:
        key, rights = Key("user"), _rights(publish, [*hear, _own_inbox("server", name)])
        return Credential(
            servers, "server", name, account.issue("user", key.public, name, rights), key.seed, self.ca
        )
