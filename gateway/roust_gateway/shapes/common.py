"""Times, and the fields that many shapes share."""

from datetime import UTC, datetime
from typing import Any, Protocol

Json = dict[str, Any]

NO_TIME = "0001-01-01T00:00:00Z"


class Indexed(Protocol):
    @property
    def created_index(self) -> int: ...

    @property
    def modified_index(self) -> int: ...


def indexes(record: Indexed) -> Json:
    return {"CreateIndex": record.created_index, "ModifyIndex": record.modified_index}


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000  # a float holds no more of a date


def date(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")
