"""A server's data folder."""

import fcntl
import shutil
from pathlib import Path
from secrets import token_hex

from msgspec import Struct

from roust_protocol.errors import RoustError
from roust_protocol.files import read_json, write_json, writing
from roust_protocol.model.members import Server
from roust_server.bus.authority import Authority

KEYS = "keys.json"


class Membership(Struct, frozen=True):
    """What a server must remember of its cluster in order to find it again."""

    me: Server
    cluster: str
    servers: tuple[Server, ...]  # the first holds the log while there is no replicated bus
    mesh: str = ""  # the name of that bus
    index: int = 0  # of the roster that this is from
    removed: bool = False
    outdated: bool = False  # it is a copy from before the cluster grew

    @property
    def peers(self) -> tuple[Server, ...]:
        return tuple(server for server in self.servers if server != self.me)

    @property
    def is_alone(self) -> bool:
        return not self.mesh and self.me == self.servers[0]

    @property
    def is_waiting(self) -> bool:
        """For a third server. Two would be less available than one."""
        return not self.mesh and not self.is_alone


class ServerFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.keys = self.path / KEYS
        self.certificates = self.path / "tls"
        self._membership = self.path / "membership.json"

    @property
    def has_joined(self) -> bool:
        """The membership is written last."""
        return self._membership.exists()

    def check_unused(self, ca: bytes) -> None:
        """For the cluster that has this CA. What an earlier try at that has left does not count."""
        if self.has_joined or any(self.path.glob("bus/*/jetstream")):
            raise RoustError(
                f"{self.path} holds a cluster's data already; give an empty folder as --data-dir"
            )
        if self.keys.exists() and self.authority().ca != ca:
            raise RoustError(f"{self.keys} holds another cluster's keys; give an empty folder as --data-dir")

    def lock(self) -> None:
        """Until this process ends."""
        with writing(self.path):
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = open(self.path / "lock", "ab")  # noqa: SIM115
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RoustError(
                f"another server is using {self.path}; give this one its own --data-dir"
            ) from None

    def own_id(self) -> str:
        """Kept before it joins, so that a join whose answer was lost can be repeated."""
        path = self.path / "id.json"
        if not path.exists():
            write_json(path, token_hex(4))
        return read_json(path, str)

    def authority(self) -> Authority:
        return read_json(self.keys, Authority)

    def membership(self) -> Membership:
        return read_json(self._membership, Membership)

    def save(self, membership: Membership) -> None:
        write_json(self._membership, membership)

    def bus(self, mesh: str) -> Path:
        """Each bus has storage of its own, so that an attempt at a new one cannot harm the old."""
        return self.path / "bus" / (mesh or "alone")

    def seed(self, mesh: str) -> Path:
        """The snapshot that the bus's log is to begin with, until it has been planted."""
        return self.bus(mesh) / "seed"

    def discard_attempts(self, but: str = "") -> None:
        """The replicated buses that were proposed and came to nothing."""
        for folder in set(self.path.glob("bus/*")) - {self.bus(but), self.bus("")}:
            shutil.rmtree(folder, ignore_errors=True)

    def retire_seed(self, mesh: str) -> None:
        """Only once it has been read back from the bus. This is the one place where a log is deleted."""
        if mesh:
            shutil.rmtree(self.bus(""), ignore_errors=True)
        with writing(self.seed(mesh)):
            self.seed(mesh).unlink(missing_ok=True)
