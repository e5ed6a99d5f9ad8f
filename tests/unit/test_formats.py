"""Stored data from a newer release, or damaged, is refused in words."""

import msgspec
import pytest

from roust_protocol.errors import RoustError
from roust_protocol.files import read_json, write_json
from roust_server.log.frames import FrameReader, Position, frames_of
from roust_server.log.snapshots import Cut, restore
from roust_server.state.state import State


def one_format_later(data, codec=msgspec.msgpack):
    stored = codec.decode(data)
    return codec.encode(stored | {"format": stored["format"] + 1})


def test_a_newer_log_is_refused():
    (frame,) = frames_of([], 1, 0.0, Position(), 100)
    assert FrameReader(Position()).take(frame) == []
    with pytest.raises(RoustError, match="sequence 1 has format 2, but this roust reads up to 1; upgrade"):
        FrameReader(Position()).take(one_format_later(frame))


async def test_a_newer_or_damaged_snapshot_is_refused():
    snapshot = await Cut(State(), Position(7, 9)).encode()
    assert (await restore(snapshot))[1] == Position(7, 9)
    with pytest.raises(RoustError, match="the snapshot has format 3"):
        await restore(one_format_later(snapshot))
    with pytest.raises(RoustError, match="the snapshot cannot be read"):
        await restore(snapshot[:-3])


def test_a_settings_file_is_private_and_a_newer_one_is_refused(tmp_path):
    path = tmp_path / "context.json"
    write_json(path, [1])
    assert (read_json(path, list[int]), path.stat().st_mode & 0o777) == ([1], 0o600)
    path.write_bytes(one_format_later(path.read_bytes(), msgspec.json))
    with pytest.raises(RoustError, match=r"context\.json has format 2"):
        read_json(path, list[int])
