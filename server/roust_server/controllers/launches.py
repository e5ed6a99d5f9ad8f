"""Making the children of periodic and parameterized jobs."""

from roust_protocol.commands import DispatchJob, ForceLaunch
from roust_protocol.model.receipts import Outcome
from roust_server.events import Moment
from roust_server.state.changes import Change
from roust_server.state.state import State


def dispatch(state: State, command: DispatchJob, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    raise NotImplementedError


def force(state: State, command: ForceLaunch, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    raise NotImplementedError
