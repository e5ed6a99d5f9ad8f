"""Prints the last sequence in this server's own copy of the log, from nats-server's files.

The bus can count a copy as current while it refuses every append, so its own word is not enough.
"""

import struct
from pathlib import Path

HEAD = struct.Struct("<IQ")  # a record's length and its sequence, each with flags in its top bits

last = 0
for path in Path("/data/roust").glob("bus/*/jetstream/*/streams/roust-log/msgs/*.blk"):
    block, offset = path.read_bytes(), 0
    while offset + HEAD.size <= len(block):
        length, sequence = HEAD.unpack_from(block, offset)
        offset += max(length & 0x7FFF_FFFF, HEAD.size)
        if sequence < 2**62:
            last = max(last, sequence)
print(last)
