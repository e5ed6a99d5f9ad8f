import os

import pytest

from roust_agent.desk.log_files import read_log
from roust_agent.desk.paths import AllocFolder
from roust_agent.keeper.logs import RotatingLog
from roust_agent.keeper.messages import LogFiles
from roust_protocol.errors import Refused
from roust_protocol.node_requests import ReadLog

SIZE = 10
TEXT = b"abcdefghijklmnopqrstuvwxyz0123456789"


def chunk_at(root, offset, size=SIZE):
    return read_log(AllocFolder(root, ["web"]), ReadLog("default", "id", "web", "stdout", offset), size)


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "alloc/logs").mkdir(parents=True)
    return tmp_path / "alloc/logs"


@pytest.fixture
def log(logs):
    return RotatingLog(LogFiles(str(logs / "web"), max_files=3, max_bytes=SIZE), "stdout")


@pytest.fixture
def read(tmp_path):
    def read(offset, size=SIZE):
        """To the end, as a client would."""
        output, caught_up = b"", False
        while not caught_up:
            chunk = chunk_at(tmp_path, offset, size)
            output, offset, caught_up = output + chunk.data, chunk.offset, chunk.caught_up
        return output, offset

    return read


def test_a_task_that_has_written_nothing_has_an_empty_log(tmp_path, logs, read):
    assert read(0) == read(-5) == (b"", 0)
    assert chunk_at(tmp_path / "no/folder/yet", 0) == chunk_at(tmp_path, 0)


@pytest.mark.parametrize("length", [1, 9, 10, 11, 30])
def test_every_offset_from_either_end_gives_the_rest_of_the_stream(log, read, length):
    log.write(TEXT[:length])

    for offset in range(-length - 2, length + 1):
        assert read(offset) == (TEXT[:length][offset:], length)


def test_what_was_rotated_away_is_skipped(log, read):
    log.write(TEXT)

    assert read(0) == read(3) == read(-1000) == (TEXT[10:], len(TEXT))


def test_a_follower_gets_each_byte_once(log, read):
    output, offset = b"", 0
    for start in range(0, len(TEXT), 5):
        log.write(TEXT[start : start + 5])
        data, offset = read(offset)
        output += data

    assert output == TEXT


def test_an_offset_past_the_end_waits_there(log, read):
    log.write(TEXT[:4])

    assert read(7) == (b"", 7)
    assert read(70) == (b"", 70)


def test_a_big_file_is_read_in_pieces_that_fit_a_message(tmp_path, logs, read):
    text = os.urandom(3 * 2**20)
    (logs / "web.stdout.0").write_bytes(text)

    chunk = chunk_at(tmp_path, 0, len(text) + 1)

    assert len(chunk.data) < 2**20 and not chunk.caught_up
    assert read(0, len(text) + 1) == (text, len(text))


@pytest.mark.timeout(20)
@pytest.mark.parametrize("name", ["web.stderr.1", "web.stdout.1.gz", "web.stdout.01", f"web.stdout.{10**30}"])
def test_other_files_in_the_folder_are_ignored(logs, log, read, name):
    log.write(b"ours")
    (logs / name).write_text("theirs")

    assert read(0) == read(-100) == (b"ours", 4)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("plant", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(__file__)])
def test_what_is_not_a_plain_file_is_refused_by_name(logs, read, plant):
    plant(logs / "web.stdout.0")

    with pytest.raises(Refused, match=r"alloc/logs/web\.stdout\.0"):
        read(0)


def test_a_chunk_says_which_file_it_is_from(tmp_path, log):
    log.write(TEXT[:25])

    chunk = chunk_at(tmp_path, 12)

    assert (chunk.data, chunk.file, chunk.file_offset) == (TEXT[12:20], "alloc/logs/web.stdout.1", 10)


def test_a_link_in_place_of_the_folder_leads_nowhere(tmp_path, tmp_path_factory, logs, read):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "web.stdout.0").write_text("another's")
    logs.rmdir()
    logs.symlink_to(outside)

    with pytest.raises(Refused, match="escapes"):
        read(0)
