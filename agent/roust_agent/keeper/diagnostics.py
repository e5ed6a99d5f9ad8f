"""The keeper's rare warnings. Importing a logging library would slow its start and every fork."""

import os
import time
from contextlib import suppress


def warn(event: str, **facts: object) -> None:
    fields = {
        "timestamp": time.strftime("%FT%TZ", time.gmtime()),
        "level": "warning",
        "event": event,
        **facts,
    }
    line = " ".join(f"{key}={str(value)!r}" for key, value in fields.items())
    with suppress(OSError):  # the warning may well be about a full disk
        os.write(2, f"{line}\n".encode())
