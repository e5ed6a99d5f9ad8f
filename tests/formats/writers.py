"""Writing a fixture of each format, as this release stores it."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import msgspec

from roust_agent import journal as agent_journal
from roust_agent.core.alloc import AllocRun
from roust_agent.core.node import Memory
from roust_agent.identity import Identity
from roust_agent.keeper import journal as keeper_journal
from roust_agent.keeper.folder import JOURNAL
from roust_agent.keeper.messages import Exited, Forget, RunId
from roust_protocol import credentials, files
from roust_protocol.model.members import Server
from roust_server.bus.authority import Authority
from roust_server.bus.certificates import CertificateAuthority
from roust_server.events import Decision
from roust_server.log import backups, frames, snapshots
from roust_server.supervisor.folder import ServerFolder
from roust_server.supervisor.founder import found
from tests.formats.samples import defaults_within, samples_of
from tests.formats.story import told
from tests.sim.machine import Ports

FIXTURES = Path(__file__).with_name("fixtures")

SERVER = Server("server-1", "0badcafe", "server-1.example", 4650)


def add_missing(fixtures):
    """Returns the folders that it has added."""
    added = []
    with told() as sim, tempfile.TemporaryDirectory() as scratch:
        writers = _Writers(sim, Path(scratch))
        for name, write in writers.by_name().items():
            if not (fixtures / name).exists():
                (draft := Path(scratch, name)).mkdir()
                write(draft)
                added.append(shutil.copytree(draft, fixtures / name))
    return added


class _Writers:
    def __init__(self, sim, scratch):
        self._sim = sim
        self._keys = Authority.generate(*CertificateAuthority.generate())
        self._server = ServerFolder(scratch / "server")
        self._tokens = asyncio.run(found(self._server, SERVER, self._keys, sim.truth))

    def by_name(self):
        return {
            f"log-{frames.FORMAT}": self._log,
            f"snapshot-{snapshots.FORMAT}": self._snapshot,
            f"backup-{backups.FORMAT}": self._backup,
            f"agent-journal-{agent_journal.FORMAT}": self._agent_journal,
            f"keeper-journal-{keeper_journal.FORMAT}": self._keeper_journal,
            f"files-{files.FORMAT}": self._files,
            f"token-{credentials._FORMAT}": self._token,
        }

    def _log(self, folder):
        (folder / "seed").write_bytes(self._sim.first_snapshot)
        (folder / "frames").write_bytes(msgspec.msgpack.encode(self._sim.storage.frames))
        (frame,) = frames.frames_of(samples_of(Decision), 1, 1.5, frames.Position(), size=2**30)
        (folder / "frame-of-every-kind").write_bytes(frame)
        _write_defaults(folder, Decision)

    def _snapshot(self, folder):
        shutil.copy(self._server.seed(""), folder / "snapshot")

    def _backup(self, folder):
        cut, start, data = backups.BackupCut(self._sim.truth, self._keys, 1_800_000_100.0), 0, b""
        while start is not None:
            page, start = cut.page(start, 2000, os.urandom(16))
            data += page
        (folder / "backup").write_bytes(data)
        shutil.copy(self._server.keys, folder / "test-only-keys.json")

    def _agent_journal(self, folder):
        memory, allocs = Ports(self._sim.machines["n1"], None).load()
        with contextlib.closing(agent_journal.SqliteJournal(folder / "agent.db")) as journal:
            journal.save(memory, {alloc.assignment.id: alloc for alloc in allocs})
        _write_defaults(folder, tuple[Memory, AllocRun])

    def _keeper_journal(self, folder):
        journal = keeper_journal.Journal(folder, {})
        running, exited, forgotten = (RunId("alloc", task, 1) for task in ("running", "exited", "forgotten"))
        for run in (running, exited, forgotten):
            journal.append(keeper_journal.Launch(run, 1.5, "boot", 7, "roust/alloc", pid=42, start_ticks=99))
        journal.append(Exited(exited, 2.5, "stopped", code=130, signal=2, started_at=1.5))
        journal.append(Forget(forgotten))
        path = folder / JOURNAL
        path.write_bytes(path.read_bytes().rstrip(b"\0") + bytes(16))  # a little of its reserve

    def _files(self, folder):
        self._server.own_id()
        shutil.copytree(self._server.path, folder / "server", ignore=shutil.ignore_patterns("bus"))
        node = self._keys.for_node("n1", (SERVER.address,), expires_at=1_900_000_000)
        files.write_json(folder / "identity.json", Identity(bytes(32), self._tokens.node.name, node))
        files.write_json(folder / "context.json", self._tokens.operator)

    def _token(self, folder):
        (folder / "token").write_text(f"{self._tokens.operator.token}\n")


def _write_defaults(folder, kind):
    (folder / "defaults.json").write_bytes(msgspec.json.encode(defaults_within(kind)) + b"\n")
