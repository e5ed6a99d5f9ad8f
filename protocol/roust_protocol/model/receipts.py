"""What became of a command. These are stored, so a field is only ever added."""

from typing import Literal

from msgspec import Struct

from roust_protocol.errors import Conflict, Denied, NotFound, Refused
from roust_protocol.model.records import Record


class Failure(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: Literal["not found", "refused", "denied", "conflict"]
    message: str
    expected: int = 0  # the indexes of a conflict
    actual: int = 0
    missing: str = ""  # the kind of thing that was not found

    @classmethod
    def of(cls, error: NotFound | Refused) -> "Failure":
        if isinstance(error, NotFound):
            return cls("not found", str(error), missing=error.kind)
        if isinstance(error, Conflict):
            return cls("conflict", str(error), error.expected, error.actual)
        return cls("denied" if isinstance(error, Denied) else "refused", str(error))

    def error(self) -> NotFound | Refused:
        if self.kind == "not found":
            return NotFound(self.message, self.missing)
        if self.kind == "conflict":
            return Conflict(self.expected, self.actual)
        return Denied(self.message) if self.kind == "denied" else Refused(self.message)


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a command did."""

    subject: str = ""  # the job id, alloc id or node name that it acted on
    evaluation: str = ""  # to follow; empty if there was nothing to do
    version: int | None = None
    warnings: tuple[str, ...] = ()
    unchanged: bool = False  # the job was already just so
    job_index: int = 0  # the job's `check_index` now


class Receipt(Record, frozen=True):
    """A command's result, kept so that a repeat of the request gets the same answer and does nothing."""

    actor: str
    request: str
    at: float
    result: Outcome = Outcome()
    failure: Failure | None = None
    created_index: int = 1
