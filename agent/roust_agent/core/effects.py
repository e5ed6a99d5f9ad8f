"""What the state machines ask the host to do, once the state that asks for it is on disk."""

from typing import NamedTuple

from roust_agent.keeper.messages import Forget, RunId, Signal, Stop
from roust_protocol.model.job import Task
from roust_protocol.node_messages import Assignment


class Launch(NamedTuple):
    run: RunId
    assignment: Assignment
    task: Task


class Discard(NamedTuple):
    """Delete a finished alloc's folder."""

    alloc: str


Effect = Launch | Stop | Signal | Forget | Discard
