import os

import pytest

from roust_agent.keeper.logs import RotatingLog
from roust_agent.keeper.messages import LogFiles
from roust_agent.log_files import read_stream

SIZE = 10
TEXT = b"abcdefghijklmnopqrstuvwxyz0123456789"


@pytest.fixture
def log(tmp_path):
    return RotatingLog(LogFiles(str(tmp_path / "web"), max_files=3, max_bytes=SIZE), "stdout")


@pytest.fixture
def read(tmp_path):
    def read(offset, size=SIZE):
        """To the end, as a client would."""
        output, caught_up = b"", False
        while not caught_up:
            data, offset, caught_up = read_stream(tmp_path / "web.stdout", size, offset)
            output += data
        return output, offset

    return read


def test_a_task_that_has_written_nothing_has_an_empty_log(tmp_path, read):
    assert read(0) == read(-5) == (b"", 0)
    assert read_stream(tmp_path / "no/folder/yet", SIZE, 0) == (b"", 0, True)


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


def test_a_big_file_is_read_in_pieces_that_fit_a_message(tmp_path, read):
    text = os.urandom(3 * 2**20)
    (tmp_path / "web.stdout.0").write_bytes(text)

    data, _, caught_up = read_stream(tmp_path / "web.stdout", len(text) + 1, 0)

    assert len(data) < 2**20 and not caught_up
    assert read(0, len(text) + 1) == (text, len(text))


@pytest.mark.timeout(20)
@pytest.mark.parametrize("name", ["web.stderr.1", "web.stdout.1.gz", "web.stdout.01", f"web.stdout.{10**30}"])
def test_other_files_in_the_folder_are_ignored(tmp_path, log, read, name):
    log.write(b"ours")
    (tmp_path / name).write_text("theirs")

    assert read(0) == read(-100) == (b"ours", 4)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("plant", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(__file__)])
def test_what_is_not_a_plain_file_is_refused_by_name(tmp_path, read, plant):
    plant(tmp_path / "web.stdout.0")

    with pytest.raises(OSError) as error:
        read(0)

    assert error.value.filename == str(tmp_path / "web.stdout.0")
