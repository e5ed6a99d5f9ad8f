import contextlib
import io

import pytest
from msgspec.structs import replace

from roust import NotFound, RoustError
from roust_protocol.requests import ReadBackup
from roust_protocol.views import BackupPage
from roust_server.bus.authority import Authority
from roust_server.leader.backup_desk import MAX_CUTS
from roust_server.log.backups import read_backup
from tests.sim.cluster import AUTHORITY, SETTINGS, Sim
from tests.sim.jobs import service
from tests.sim.network import Weather
from tests.sim.replay import decide_again


@pytest.fixture
def sim():
    """Its backups take many pages."""
    with contextlib.closing(Sim(settings=replace(SETTINGS, frame_size=2000))) as sim:
        sim.join("n1")
        for number in range(10):
            sim.client.run_job(service(f"job-{number}", 2, env={"PASSWORD": "swordfish"}))
        sim.settle()
        yield sim


def opened(data, authority=AUTHORITY):
    return read_backup(io.BytesIO(data), "the file", authority)[1]


def pages_of(sim):
    page = sim.client._call(ReadBackup(), BackupPage)
    yield page
    while page.next:
        yield (page := sim.client._call(ReadBackup(page.cut, page.next), BackupPage))


def test_a_backup_holds_the_whole_state_under_a_plain_header(sim):
    header, data = sim.client.backup()
    assert opened(data).records() == sim.truth.records()
    assert (header.cluster, header.index, header.keys) == (
        "cluster-1",
        sim.truth.index,
        AUTHORITY.fingerprint,
    )
    assert data.startswith(b'roust backup 1\n{"cluster":"cluster-1"')


def test_a_backup_is_one_cut_however_the_state_changes_while_it_is_read(sim):
    before, parts = decide_again(sim.first_snapshot, sim.storage.frames), []
    for number, page in enumerate(pages_of(sim)):
        parts.append(page.data)
        sim.client.scale_job("job-9", number)
    assert len(parts) > 5 and opened(b"".join(parts)).records() == before.records()


def test_a_change_of_leader_starts_the_backup_again(sim):
    leader = sim.leader
    sim.processes[leader].trap = ("send", 3, lambda: sim.kill(leader))
    backup = sim.client.backup()
    assert opened(backup.data).cluster.leader == sim.leader != leader


def test_a_backup_survives_lost_late_and_repeated_messages(sim):
    sim.network.weather = Weather(loss=0.1, duplication=0.3, lateness=0.1, longest_delay=1)
    assert len(opened(sim.client.backup().data).jobs) == 10


@pytest.mark.parametrize("cause", ["other backups", "a long pause"])
def test_the_leader_lets_go_of_a_cut_that_is_not_being_read(sim, cause):
    pages = pages_of(sim)
    next(pages)
    if cause == "a long pause":
        sim.run_for(62)
    for _ in range(MAX_CUTS if cause == "other backups" else 0):
        next(pages_of(sim))
    with pytest.raises(NotFound, match="the backup was interrupted"):
        next(pages)


def test_any_changed_byte_and_any_cut_is_refused(sim):
    data = sim.client.backup().data
    for at in [*range(300), *range(300, len(data), 37)]:
        with pytest.raises(RoustError, match=r"^the file "):
            opened(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        with pytest.raises(RoustError, match=r"the file is (cut short|not a roust backup)"):
            opened(data[:at])
    with pytest.raises(RoustError, match="the file is damaged"):
        opened(data + b"\n")


def test_pages_cannot_be_dropped_or_moved(sim):
    first, second, third, *rest = (page.data for page in pages_of(sim))
    for parts in ([first, third, second, *rest], [first, third, *rest], [first, second, third]):
        with pytest.raises(RoustError, match=r"the file is (damaged|cut short)"):
            opened(b"".join(parts))


def test_other_keys_are_refused_with_both_fingerprints(sim):
    other = Authority.generate()
    with pytest.raises(RoustError, match=f"{AUTHORITY.fingerprint}.*{other.fingerprint}"):
        opened(sim.client.backup().data, other)
