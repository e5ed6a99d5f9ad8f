"""The client's methods for the cluster itself: its servers, tokens and nodes' credentials."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from roust.caller import Caller
from roust_protocol import commands, queries, requests
from roust_protocol.credentials import Credential
from roust_protocol.errors import NotFound, Refused
from roust_protocol.health import ServerHealth
from roust_protocol.keys import Key
from roust_protocol.model.members import Server, Token, digest_of
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Cluster
from roust_protocol.model.rights import Rights
from roust_protocol.views import Admission, BackupHeader, BackupPage, Issued, Roster

_BACKUP_RESTARTS = 5


class NewToken(NamedTuple):
    name: str
    secret: str  # made here, and known nowhere else


class Backup(NamedTuple):
    header: BackupHeader
    data: bytes  # the whole file, compressed and sealed


class Administrator(Caller):
    async def cluster(self) -> Cluster:
        return await self._call(queries.GetCluster(), Cluster)

    async def roster(self) -> Roster:
        return await self._call(queries.ListServers(), Roster)

    async def health(self) -> list[ServerHealth]:
        """It needs no leader. The dev cluster's servers report none."""
        return await self._transport.health() if self._transport.credential.ca else []

    async def remove_server(self, name: str) -> Outcome:
        """It must have stopped, which shows that the others can do without it."""
        if any(server.name == name and server.up for server in await self.health()):
            raise Refused(f"{name} was heard just now; stop it, and remove it once it shows as down")
        return await self._call(commands.RemoveServer(name), Outcome)

    async def backup(self) -> Backup:
        """One consistent cut of the state. If the leader changes meanwhile, it starts again."""
        for _ in range(_BACKUP_RESTARTS):
            with suppress(NotFound):
                return await self._read_backup()
        return await self._read_backup()

    async def recover(self) -> Outcome:
        """Take in what the nodes run, as after a restore. It is the cure for nodes that are ahead."""
        return await self._call(commands.RecoverCluster(), Outcome)

    async def resume(self) -> Outcome:
        """End a recovery without the nodes that it waits for."""
        return await self._call(commands.ResumeCluster(), Outcome)

    async def collect_garbage(self) -> None:
        """Forget all finished jobs, allocs and evaluations, with their logs, and nodes that are down."""
        await self._call(commands.CollectGarbage(), Outcome)

    async def tokens(self) -> list[Token]:
        return await self._call(queries.ListTokens(), list[Token])

    async def own_token(self) -> Token:
        return await self._call(queries.GetOwnToken(), Token)

    async def create_token(self, name: str, *grants: str, ttl: float | None = None) -> NewToken:
        """Grants are such as `node-read`, `read-job@prod` or `write@*`. An empty name gets one made up."""
        key = Key("user")
        issued = await self._call(commands.CreateToken(name, key.public, Rights.parse(grants), ttl), Issued)
        secret = replace(
            self._transport.credential, name=digest_of(key.public), jwt=issued.jwt, seed=key.seed
        )
        return NewToken(issued.name, secret.token)

    async def revoke_token(self, name: str) -> Outcome:
        return await self._call(commands.RevokeToken(name), Outcome)

    async def revoke_node(self, node: str) -> Outcome:
        """Cut it off, count its allocs as lost, and free its name."""
        return await self._call(commands.RevokeNode(node), Outcome)

    async def enrol_node(self, node: str, key: Key) -> Credential:
        """What `roust agent --join` does."""
        issued = await self._call(commands.EnrolNode(node, key.public), Issued)
        return replace(self._transport.credential, role="node", name=node, jwt=issued.jwt, seed=key.seed)

    async def add_server(self, server: Server) -> Admission:
        """What `roust server --join` does."""
        return await self._call(commands.AddServer(server), Admission)

    async def _read_backup(self) -> Backup:
        page = await self._call(requests.ReadBackup(), BackupPage)
        parts = [page.data]
        while page.next is not None:
            page = await self._call(requests.ReadBackup(page.cut, page.next), BackupPage)
            parts.append(page.data)
        return Backup(page.header, b"".join(parts))
