"""The log's format. A batch of decisions is cut into frames, each chained to the one before."""

from zlib import crc32

import msgspec

from roust_protocol.errors import RoustError
from roust_protocol.files import check_format
from roust_server.events import Decision

FORMAT = 1


class Position(msgspec.Struct, frozen=True):
    """The end of the log, as far as somebody has read it."""

    sequence: int = 0
    checksum: int = 0
    written_at: float | None = None

    def after(self, frame: bytes, at: float) -> "Position":
        return Position(self.sequence + 1, crc32(frame), at)


class _Frame(msgspec.Struct, frozen=True):
    format: int
    epoch: int = 0
    follows: int = 0  # the checksum of the frame before
    at: float = 0.0  # by its leader's clock
    last: bool = True  # of its batch
    body: bytes = b""


_decode_frame = msgspec.msgpack.Decoder(_Frame).decode
_decode_batch = msgspec.msgpack.Decoder(list[Decision]).decode


def frames_of(batch: list[Decision], epoch: int, at: float, position: Position, size: int) -> list[bytes]:
    body, frames = msgspec.msgpack.encode(batch), []
    for start in range(0, len(body), size):
        last = start + size >= len(body)
        frames.append(
            msgspec.msgpack.encode(
                _Frame(FORMAT, epoch, position.checksum, at, last, body[start : start + size])
            )
        )
        position = position.after(frames[-1], at)
    return frames


class FrameReader:
    def __init__(self, position: Position) -> None:
        self.position = position
        self._epoch = 0
        self._unfinished: list[bytes] = []

    def take(self, data: bytes) -> list[Decision]:
        """The decisions that this frame completes, if any."""
        where = f"the log at sequence {self.position.sequence + 1}"
        try:
            frame = _decode_frame(data)
            check_format(where, frame.format, FORMAT)
            if frame.follows != self.position.checksum:
                raise RoustError(
                    f"{where} does not follow from what came before; the bus's storage is damaged"
                )
            if frame.epoch != self._epoch:  # a new leader voids its predecessor's unfinished batch
                self._epoch, self._unfinished = frame.epoch, []
            self.position = self.position.after(data, frame.at)
            self._unfinished.append(frame.body)
            if not frame.last:
                return []
            body, self._unfinished = b"".join(self._unfinished), []
            return _decode_batch(body)
        except msgspec.DecodeError as error:
            raise RoustError(
                f"{where} cannot be read ({error}); is this roust older than the cluster?"
            ) from None
