"""Commands act once: each leaves a receipt, whether it was obeyed or refused."""

from typing import assert_never

from roust_protocol import requests
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.records import Failure, Outcome, Receipt
from roust_server.controllers import allocs, drains, jobs, nodes
from roust_server.events import Commanded, Moment
from roust_server.state.changes import Change
from roust_server.state.state import State


def obey(state: State, event: Commanded, moment: Moment) -> list[Change]:
    if (event.actor, event.request) in state.receipts:
        return []
    try:
        changes, outcome = _carry_out(state, event, moment)
    except (NotFound, Refused) as error:
        return [Receipt(event.actor, event.request, moment.now, failure=Failure.of(error))]
    return [*changes, Receipt(event.actor, event.request, moment.now, outcome)]


def _carry_out(state: State, event: Commanded, moment: Moment) -> tuple[list[Change], Outcome]:
    match command := event.command:
        case requests.RunJob():
            return jobs.run(state, command, moment)
        case requests.ScaleJob():
            return jobs.scale(state, command, moment)
        case requests.StopJob():
            return jobs.stop(state, command, moment)
        case requests.ActOnAlloc():
            return allocs.act(state, command, event.actor, moment)
        case requests.DrainNode():
            return drains.request(state, command, moment), Outcome(command.node)
        case requests.CancelDrain():
            return drains.cancel(state, command), Outcome(command.node)
        case requests.SetEligibility():
            return nodes.set_eligibility(state, command), Outcome(command.node)
        case requests.PurgeNode():
            return nodes.purge(state, command, moment.now), Outcome(command.node)
        case _:
            assert_never(command)
