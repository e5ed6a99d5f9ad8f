"""A client's request, and the answer to it."""

from typing import NamedTuple

import structlog
from msgspec import Struct

from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.receipts import Failure
from roust_protocol.requests import Request

log = structlog.get_logger()

BUG = Failure("refused", "the leader hit a bug and changed nothing; its log has the details")


class Call(NamedTuple):
    token: str  # its id
    reply: str
    request: Request
    warnings: tuple[str, ...] = ()  # from checking the job that it submits


class Answer(Struct, frozen=True):
    """A `Reply` whose value has yet to be encoded."""

    index: int
    as_of: int
    value: object = None
    failure: Failure | None = None
    copies: tuple[str, ...] = ()  # the reply subjects of others who asked the same


def failure_of(error: Exception, call: Call) -> Failure:
    """A bug is survived, or the client would ask again, and take down each leader in turn."""
    if isinstance(error, NotFound | Refused):
        return Failure.of(error)
    log.exception("a request failed", request=type(call.request.body).__name__)
    return BUG
