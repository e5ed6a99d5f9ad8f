"""What a full disk does to nats-server's files is undone before it starts again."""

import shutil

import pytest

from roust_server.supervisor.bus_metadata import BusMetadata

SNAPSHOT = b"s" * 100
RECORD = {"meta.inf": b"i", "peers.idx": b"p", "msgs/1.blk": b"m", "snapshots/snap.1.5": SNAPSHOT}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def record(tmp_path):
    write(folder := tmp_path / "jetstream/SYS/_js_/_meta_", RECORD)
    return folder


@pytest.fixture
def metadata(tmp_path, record):
    metadata = BusMetadata(tmp_path, "SYS")
    metadata.keep(metadata.read_if_changed())
    return metadata


@pytest.mark.parametrize(
    "harm",
    [
        shutil.rmtree,
        lambda record: write(record, {"snapshots/snap.2.9": b""}),
        lambda record: write(record, {"snapshots/snap.1.5": b""}),
        lambda record: write(record, {"peers.idx": b""}),
    ],
)
def test_a_harmed_record_is_never_copied_and_is_made_whole(metadata, record, harm):
    harm(record)
    assert metadata.read_if_changed() is None
    metadata.repair()
    assert read(record) == RECORD


def test_a_sound_record_is_not_taken_back_to_its_copy(metadata, record):
    write(record, {"msgs/1.blk": b"newer"})
    metadata.repair()
    assert read(record) == metadata.read_if_changed() == RECORD | {"msgs/1.blk": b"newer"}


def test_an_empty_snapshot_of_a_stream_goes_before_it_can_displace_the_good_one(metadata, record):
    write(
        stream := record.with_name("S-R3F-log"), {"snapshots/snap.1.5": SNAPSHOT, "snapshots/snap.2.9": b""}
    )
    metadata.repair()
    assert read(stream) == {"snapshots/snap.1.5": SNAPSHOT}
