"""Commands act once: each leaves a receipt, whether it was obeyed or refused."""

from typing import assert_never

from msgspec.structs import replace

from roust_protocol import requests
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.records import Failure, Outcome, Receipt
from roust_server.controllers import (
    allocs,
    collector,
    drains,
    enrolments,
    jobs,
    namespaces,
    nodes,
    recovery,
    servers,
    submissions,
    tokens,
)
from roust_server.events import Commanded, Moment
from roust_server.state.changes import Change
from roust_server.state.lookup import find_node
from roust_server.state.state import State

_OnANode = requests.DrainNode | requests.CancelDrain | requests.SetEligibility | requests.PurgeNode


def obey(state: State, event: Commanded, moment: Moment) -> list[Change]:
    if (event.actor, event.request) in state.receipts:
        return []
    try:
        changes, outcome = _carry_out(state, event, moment)
    except (NotFound, Refused) as error:
        return [Receipt(event.actor, event.request, moment.now, failure=Failure.of(error))]
    return [*changes, Receipt(event.actor, event.request, moment.now, outcome)]


def _by_name(state: State, command: requests.Command) -> requests.Command:
    """With the name of its node, if it gave an id. A node may be revoked before it has ever been heard."""
    if isinstance(command, _OnANode) or (
        isinstance(command, requests.RevokeNode) and command.node not in state.members.enrolments
    ):
        return replace(command, node=find_node(state, command.node).name)
    return command


def _carry_out(state: State, event: Commanded, moment: Moment) -> tuple[list[Change], Outcome]:
    actor = event.actor
    recovery.check_allowed(state, event.command)
    match command := _by_name(state, event.command):
        case requests.RunJob():
            return submissions.run(state, command, actor, moment)
        case requests.ScaleJob():
            return submissions.scale(state, command, actor, moment)
        case requests.StopJob():
            return jobs.stop(state, command, actor, moment)
        case requests.RevertJob():
            return submissions.revert(state, command, actor, moment)
        case requests.EvaluateJob():
            return jobs.evaluate(state, command, actor, moment)
        case requests.ApplyNamespace():
            return namespaces.apply(state, command), Outcome(command.name)
        case requests.DeleteNamespace():
            return namespaces.delete(state, command, moment.now), Outcome(command.name)
        case requests.CollectGarbage():
            return collector.begin(state, moment.now), Outcome()
        case requests.ActOnAlloc():
            return allocs.act(state, command, actor, moment)
        case requests.DrainNode():
            return drains.request(state, command, actor, moment), Outcome(command.node)
        case requests.CancelDrain():
            return drains.cancel(state, command, actor, moment.now), Outcome(command.node)
        case requests.SetEligibility():
            return nodes.set_eligibility(state, command, actor), Outcome(command.node)
        case requests.PurgeNode():
            return nodes.purge(state, command, moment.now), Outcome(command.node)
        case requests.EnrolNode():
            return enrolments.enrol(state, command, event, moment.now), Outcome(command.node)
        case requests.RevokeNode():
            return enrolments.revoke(state, command, actor, moment.now)
        case requests.CreateToken():
            return tokens.create(state, command, actor, moment.now)
        case requests.RevokeToken():
            return tokens.revoke(state, command), Outcome(command.name)
        case requests.AddServer():
            return servers.add(state, command), Outcome(command.server.name)
        case requests.RemoveServer():
            return servers.remove(state, command), Outcome(command.name)
        case requests.RecoverCluster():
            return recovery.begin(state, moment.now), Outcome()
        case requests.ResumeCluster():
            return recovery.end(state), Outcome(unchanged=not state.cluster.recovering)
        case _:
            assert_never(command)
