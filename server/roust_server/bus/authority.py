"""The cluster's signing keys, and the credentials minted with them.

The bus runs in operator mode. A node's or client's JWT holds only its name: what that name may do comes
from the template of the key that signed it.
"""

import binascii
from base64 import b32encode, urlsafe_b64encode
from secrets import token_bytes, token_hex
from typing import Any, Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from roust_protocol import subjects
from roust_protocol.credentials import Credential, Role
from roust_protocol.errors import RoustError
from roust_protocol.requests import MAX_WAIT

_PREFIXES = {"operator": 112, "account": 0, "user": 160}
_UNLIMITED = {"subs": -1, "data": -1, "payload": -1}
_OWN_NAME = "{{name()}}"


class _Key(msgspec.Struct, frozen=True):
    kind: Literal["operator", "account", "user"]
    seed: bytes = msgspec.field(default_factory=lambda: token_bytes(32))

    @property
    def public(self) -> str:
        raw = bytes([_PREFIXES[self.kind]]) + self._private().public_key().public_bytes_raw()
        return b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode()

    def issue(self, subject: "_Key", name: str, claims: dict[str, Any]) -> str:
        body = {"jti": token_hex(16), "iss": self.public, "sub": subject.public, "name": name}
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        payload = {**body, "nats": {"type": subject.kind, "version": 2, **claims}}
        signed = b".".join(_base64(msgspec.json.encode(part)) for part in (header, payload))
        return (signed + b"." + _base64(self._private().sign(signed))).decode()

    def _private(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.seed)


def _base64(data: bytes) -> bytes:
    return urlsafe_b64encode(data).rstrip(b"=")


def _rights(publish: list[str], subscribe: list[str]) -> dict[str, Any]:
    return {"pub": {"allow": publish}, "sub": {"allow": subscribe}, **_UNLIMITED}


def _own_inbox(role: Role, name: str) -> str:
    return f"{subjects.inbox(role, name)}.>"


def _node_rights(name: str) -> dict[str, Any]:
    rights = _rights([subjects.from_node(name)], [subjects.to_node(name), _own_inbox("node", name)])
    return rights | {"resp": {"max": 1, "ttl": int(2 * MAX_WAIT * 1e9)}}  # to answer a forwarded request


class Authority(msgspec.Struct, frozen=True):
    operator: _Key
    system: _Key
    account: _Key
    node_signer: _Key
    client_signer: _Key
    route_password: str  # the port between bus servers is outside operator mode

    def __repr__(self) -> str:
        return f"Authority({self.account.public})"

    @classmethod
    def generate(cls) -> "Authority":
        return cls(
            _Key("operator"),
            _Key("account"),
            _Key("account"),
            _Key("account"),
            _Key("account"),
            token_hex(24),
        )

    def operator_jwt(self) -> str:
        return self.operator.issue(self.operator, "roust", {"system_account": self.system.public})

    def account_jwts(self) -> dict[str, str]:
        """By public key."""
        limits = _UNLIMITED | {"conn": -1, "imports": -1, "exports": -1, "wildcards": True}
        storage = {"mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
        client_rights = _rights([subjects.from_client(_OWN_NAME)], [_own_inbox("client", _OWN_NAME)])
        scopes = [
            {"kind": "user_scope", "key": key.public, "role": role, "template": template}
            for key, role, template in (
                (self.node_signer, "node", _node_rights(_OWN_NAME)),
                (self.client_signer, "client", client_rights),
            )
        ]
        claims = {"limits": limits | storage, "signing_keys": scopes}
        return {
            self.system.public: self.operator.issue(self.system, "system", {"limits": limits}),
            self.account.public: self.operator.issue(self.account, "roust", claims),
        }

    def for_node(self, name: str, servers: tuple[str, ...]) -> Credential:
        return self._mint(self.node_signer, "node", name, servers, {"issuer_account": self.account.public})

    def for_client(self, name: str, servers: tuple[str, ...]) -> Credential:
        return self._mint(
            self.client_signer, "client", name, servers, {"issuer_account": self.account.public}
        )

    def for_storage(self, name: str, servers: tuple[str, ...]) -> Credential:
        publish = [subjects.LOG, "$JS.API.>", "$KV.>", "$O.>"]
        return self._mint(
            self.account, "server", name, servers, _rights(publish, [_own_inbox("server", name)])
        )

    def for_front(self, name: str, servers: tuple[str, ...]) -> Credential:
        publish = [subjects.to_node("*"), _own_inbox("client", "*"), _own_inbox("server", "*"), subjects.PING]
        hear = [subjects.from_node("*"), subjects.from_client("*"), _own_inbox("server", name), subjects.PING]
        return self._mint(self.account, "server", name, servers, _rights(publish, hear))

    def for_simulated_nodes(self, servers: tuple[str, ...]) -> Credential:
        """It can pose as any node, so only a dev cluster mints it."""
        return self._mint(self.account, "node", "simulator", servers, _node_rights("*"))

    def _mint(
        self, signer: _Key, role: Role, name: str, servers: tuple[str, ...], claims: dict[str, Any]
    ) -> Credential:
        if not subjects.NAME.fullmatch(name):
            raise RoustError(f'"{name}" cannot name a {role}; use up to 63 of a-z, 0-9 and "-"')
        user = _Key("user")
        return Credential(servers, role, name, signer.issue(user, name, claims), user.seed)
