"""Each fixture is opened as this release opens the real thing. Their keys guard nothing."""

import contextlib
import json
import shutil
from typing import get_args

import msgspec
import pytest

from roust_agent.core.alloc import AllocRun
from roust_agent.core.node import Memory
from roust_agent.identity import Identity
from roust_agent.journal import SqliteJournal
from roust_agent.keeper import journal as keeper_journal
from roust_agent.keeper.messages import Exited, RunId
from roust_protocol.credentials import Credential
from roust_protocol.files import read_json
from roust_protocol.keys import Claims, Key
from roust_protocol.model.job import Amounts, JobKey
from roust_server.bus.authority import Authority
from roust_server.bus.certificates import CertificateAuthority
from roust_server.events import Decision
from roust_server.log.frames import FrameReader, Position
from roust_server.log.restoring import restored
from roust_server.log.snapshots import restore
from roust_server.state.changes import Put
from roust_server.supervisor.folder import Membership, ServerFolder
from tests.formats.samples import defaults_within
from tests.formats.story import told
from tests.formats.writers import FIXTURES, SERVER, add_missing


def each(kind):
    folders = sorted(FIXTURES.glob(f"{kind}-[0-9]*"))
    return pytest.mark.parametrize("folder", folders, ids=[folder.name for folder in folders])


def check_story(state):
    web, held, work = (state.jobs[JobKey("default", name)] for name in ("web", "held", "work"))
    assert web.spec.groups[0].tasks[0].env == {"PASSWORD": "swordfish"}
    assert web.versions[0].submitted_by == "operator" and web.open_evaluation.status == "blocked"
    assert (held.head.held.divergence, held.versions[0].reported_by) == ("unknown", "n1")
    assert [alloc.available for alloc in held.allocs.values()] == [True]
    assert [alloc.progress.succeeded for alloc in work.allocs.values()] == [True]
    assert state.columns.claimed_on("n1") == Amounts(100, 100, 300) and not state.nodes["n1"].eligible
    assert state.drains["n1"].turn == "held" and state.cluster.locked_pools == ("default",)
    assert str(state.members.token_named("reader").rights) == "list-jobs@prod read-job@prod"
    assert len(state.members.revocations) == 1 and list(state.members.enrolments) == ["n1"]
    assert (state.cluster.id, list(state.lineage.terms)) == ("cluster-1", [1, 2])
    assert any(receipt.result.subject == "work" for receipt in state.receipts.values())


def includes(now, stored):
    """Records may have gained fields."""
    if isinstance(stored, dict):
        return all(key in now and includes(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(includes, now, stored))
    return now == stored


def check_defaults(folder, kind):
    now = defaults_within(kind)
    for name, stored in json.loads((folder / "defaults.json").read_text()).items():
        assert includes(now[name], stored), f"a default of {name} has changed"


@each("log")
async def test_a_log_is_read_and_applied(folder):
    state, position = await restore((folder / "seed").read_bytes())
    reader = FrameReader(position)
    for frame in msgspec.msgpack.decode((folder / "frames").read_bytes()):
        for decision in reader.take(frame):
            state.apply(decision.moment.index, decision.changes)
    check_story(state)


@each("log")
def test_every_field_of_every_event_record_and_reason_is_still_read(folder):
    frame = (folder / "frame-of-every-kind").read_bytes()
    stored = msgspec.msgpack.decode(msgspec.msgpack.decode(frame)["body"])
    for decision, as_stored in zip(FrameReader(Position()).take(frame), stored, strict=True):
        assert includes(msgspec.msgpack.decode(msgspec.msgpack.encode(decision)), as_stored), decision
    check_defaults(folder, Decision)


@each("snapshot")
async def test_a_snapshot_is_restored(folder):
    state, _ = await restore((folder / "snapshot").read_bytes())
    check_story(state)
    assert state.members.servers == {"server-1": SERVER} and list(state.desired_versions) == ["n1"]
    assert state.has_rejoined("n1") and list(state.lineage.rulings) == [JobKey("default", "work")]


@each("backup")
def test_a_backup_is_restored(folder):
    keys = read_json(folder / "test-only-keys.json", Authority)
    with (folder / "backup").open("rb") as file:
        header, state = restored(file, "the backup", keys, now=1_900_000_000)
    check_story(state)
    assert (header.taken_at, header.keys, state.cluster.recovering) == (1_800_000_100, keys.fingerprint, True)


@each("agent-journal")
def test_an_agents_journal_is_loaded(folder, tmp_path):
    shutil.copy(folder / "agent.db", tmp_path)  # opening it writes to it
    with contextlib.closing(SqliteJournal(tmp_path / "agent.db")) as journal:
        memory, allocs = journal.load()
    assert (memory.stamp.cluster, memory.stamp.epoch, len(journal.node_id)) == ("cluster-1", 2, 36)
    endings = {alloc.assignment.job.id: alloc.progress.tasks["main"].ending for alloc in allocs}
    assert endings == {"web": "killed", "held": None, "work": "succeeded"}
    assert all(alloc.assigned.nonce for alloc in allocs) and memory.saved_at > memory.boot.began_at
    check_defaults(folder, tuple[Memory, AllocRun])


@each("keeper-journal")
def test_a_keepers_journal_is_read(folder):
    assert list(keeper_journal.read(folder).values()) == [
        keeper_journal.Launch(RunId("alloc", "running", 1), 1.5, "boot", 7, "roust/alloc", 42, 99),
        Exited(RunId("alloc", "exited", 1), 2.5, "stopped", code=130, signal=2, started_at=1.5),
    ]


def check_credential(credential, role):
    assert (credential.role, credential.servers) == (role, ("server-1.example:4650",)) and credential.ca
    claims = Claims.of(credential.jwt)
    assert (claims.name, claims.key) == (credential.name, Key("user", credential.seed).public)


@each("files")
def test_the_files_of_a_server_a_node_and_an_operator_are_read(folder):
    server = ServerFolder(folder / "server")
    keys, identity = server.authority(), read_json(folder / "identity.json", Identity)
    assert server.membership() == Membership(SERVER, "cluster-1", (SERVER,)) and len(server.own_id()) == 8
    assert CertificateAuthority(keys.ca, keys.ca_key).issue("server-1.example", 1_900_000_000)
    check_credential(identity.credential, "node")
    assert keys.node_signer.has_issued(identity.credential.jwt)
    assert identity.credential.expires_at == 1_900_000_000
    context = Credential.load(folder / "context.json")
    check_credential(context, "client")
    assert keys.client_signer.has_issued(context.jwt)


@each("token")
def test_a_token_is_read(folder):
    check_credential(Credential.from_token((folder / "token").read_text()), "client")


def test_the_story_holds_every_kind_of_record():
    with told() as sim:
        assert {*map(type, sim.truth.records()), type(SERVER)} == set(get_args(Put))


def test_each_format_has_its_fixture_and_only_missing_ones_are_written(tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    names = [folder.name for folder in add_missing(tmp_path)]
    assert all((FIXTURES / name).exists() for name in names), "run `python -m tests.formats`"
    shutil.rmtree(tmp_path / names[0])
    before = contents()
    assert add_missing(tmp_path) == [tmp_path / names[0]] and before.items() <= contents().items()
