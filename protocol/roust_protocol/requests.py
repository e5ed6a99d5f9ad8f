"""All that a client may ask of the leader, and the envelopes in which it is asked and answered."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from roust_protocol.commands import Command, RunJob
from roust_protocol.message import Message
from roust_protocol.model.progress import Count, Text
from roust_protocol.model.receipts import Failure
from roust_protocol.node_requests import NodeRequest
from roust_protocol.queries import Query, ReadEvents

MAX_WAIT = 30.0


class ReadBackup(Message, frozen=True):
    cut: Text = ""  # a new one is taken, if empty
    start: Count = 0


class PlanJob(Message, frozen=True):
    """A JobPlan of what the command would do. Nothing is changed."""

    run: RunJob


Body = Command | Query | ReadEvents | NodeRequest | ReadBackup | PlanJob


class Request(Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, Meta(min_length=1, max_length=64)]  # the same for each try of one command
    body: Body
    after: Count | None = None  # hold a query until its answer may have changed since this index
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT)] = 0.0  # but no longer than this


class Reply(Struct, frozen=True, omit_defaults=True):
    index: int = 0  # at which a command acted, or at which the answer to a query may last have changed
    value: Raw = Raw(b"\xc0")  # MessagePack's nil
    failure: Failure | None = None
    as_of: int = 0  # the index of the state that it was read from
