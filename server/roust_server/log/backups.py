"""The backup's format: a line with its format, a line of JSON, and then the records in sealed pages.

Each page is bound to the header and to its own place, so none can be changed, moved or left out.
"""

import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from roust_protocol import __version__
from roust_protocol.errors import RoustError, quoted
from roust_protocol.files import check_format
from roust_protocol.views import BackupHeader
from roust_server.bus.authority import Authority
from roust_server.state.changes import Put
from roust_server.state.sharing import share_allocs
from roust_server.state.state import State

FORMAT = 1

_LONGEST_LINE = 4096
_LONGEST_PAGE = 2**28
_LENGTH_BYTES, _NONCE_BYTES = 4, 12
_FASTEST = 1  # the leader compresses between its rounds


class BackupCut:
    """The state as it is now. Taking it is quick, and each page is encoded when it is asked for."""

    def __init__(self, state: State, authority: Authority, now: float) -> None:
        self._records = state.records()
        self.header = BackupHeader(
            state.cluster.id, now, state.index, __version__, authority.fingerprint, len(self._records)
        )
        self._preamble = b"roust backup %d\n%b\n" % (FORMAT, msgspec.json.encode(self.header))
        self._cipher = _cipher_of(authority)

    def page(self, start: int, size: int, seed: bytes) -> tuple[bytes, int | None]:
        """The part of the file with about `size` bytes of records, and where the next part starts."""
        encoded, end = [], start
        while end < len(self._records) and size > 0:
            encoded.append(msgspec.Raw(msgspec.msgpack.encode(self._records[end])))
            end, size = end + 1, size - len(encoded[-1])
        nonce, plain = seed[:_NONCE_BYTES], zlib.compress(msgspec.msgpack.encode(encoded), _FASTEST)
        sealed = nonce + self._cipher.encrypt(nonce, plain, _place(self._preamble, start))
        data = (b"" if start else self._preamble) + len(sealed).to_bytes(_LENGTH_BYTES) + sealed
        return data, end if end < len(self._records) else None


def read_backup(file: BinaryIO, name: str, authority: Authority) -> tuple[BackupHeader, State]:
    header, preamble = _read_header(file, name)
    if header.keys != authority.fingerprint:
        raise RoustError(
            f"{name} needs the keys with fingerprint {quoted(header.keys)}, and these have"
            f' "{authority.fingerprint}"; give the keys.json of the cluster that it was taken from'
        )
    state = State()
    for records in _read_pages(file, name, _cipher_of(authority), preamble, header.records):
        share_allocs(records, state.allocs)
        state.apply(header.index, records)
    return header, state


def _read_header(file: BinaryIO, name: str) -> tuple[BackupHeader, bytes]:
    if not (first := re.fullmatch(rb"roust backup ([0-9]{1,9})\n", file.readline(_LONGEST_LINE))):
        raise RoustError(f"{name} is not a roust backup; give a file that `roust cluster backup` wrote")
    check_format(name, int(first[1]), FORMAT)
    second = file.readline(_LONGEST_LINE)
    try:
        return msgspec.json.decode(second, type=BackupHeader), first[0] + second
    except (msgspec.DecodeError, UnicodeError):
        raise _spoilt(name, "damaged" if second.endswith(b"\n") else "cut short") from None


def _read_pages(
    file: BinaryIO, name: str, cipher: AESGCM, preamble: bytes, total: int
) -> Iterator[list[Put]]:
    start = 0
    while not start or start < total:  # even a header that promises nothing must be vouched for by a page
        length = int.from_bytes(_read_exactly(file, name, _LENGTH_BYTES))
        if not _NONCE_BYTES < length < _LONGEST_PAGE:
            raise _spoilt(name, "damaged")
        sealed = _read_exactly(file, name, length)
        try:
            plain = cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _place(preamble, start))
            records = msgspec.msgpack.decode(zlib.decompress(plain), type=list[Put])
        except InvalidTag:
            raise _spoilt(name, "damaged") from None
        except msgspec.DecodeError as error:
            raise RoustError(
                f"{name} cannot be read ({error}); is this roust older than the backup?"
            ) from None
        yield records
        start += len(records)
    if file.read(1):
        raise _spoilt(name, "damaged")


def _read_exactly(file: BinaryIO, name: str, size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise _spoilt(name, "cut short")
    return data


def _spoilt(name: str, how: str) -> RoustError:
    return RoustError(f"{name} is {how}; use another copy, or an earlier backup")


def _cipher_of(authority: Authority) -> AESGCM:
    return AESGCM(authority.secret("backup"))


def _place(preamble: bytes, start: int) -> bytes:
    return b"%b%d" % (preamble, start)
