"""Commands act once: each leaves a receipt, whether it was obeyed or refused."""

from typing import assert_never

from msgspec.structs import replace

from roust_protocol import commands
from roust_protocol.errors import NotFound, Refused
from roust_protocol.model.receipts import Failure, Outcome, Receipt
from roust_server.controllers import (
    allocs,
    collector,
    drains,
    enrolments,
    jobs,
    launches,
    namespaces,
    nodes,
    pools,
    recovery,
    servers,
    submissions,
    tokens,
)
from roust_server.events import Commanded, Moment
from roust_server.state.changes import Change
from roust_server.state.lookup import find_job, find_node
from roust_server.state.state import State

_OnAJob = (
    commands.ScaleJob
    | commands.StopJob
    | commands.RevertJob
    | commands.EvaluateJob
    | commands.DispatchJob
    | commands.ForceLaunch
)
_OnANode = commands.DrainNode | commands.CancelDrain | commands.SetEligibility | commands.PurgeNode


def obey(state: State, event: Commanded, moment: Moment) -> list[Change]:
    if (event.actor, event.request) in state.receipts:
        return []
    try:
        changes, outcome = _carry_out(state, event, moment)
    except (NotFound, Refused) as error:
        return [Receipt(event.actor, event.request, moment.now, failure=Failure.of(error))]
    return [*changes, Receipt(event.actor, event.request, moment.now, outcome)]


def _by_name(state: State, command: commands.Command) -> commands.Command:
    """With the name of its node, if it gave an id. A node may be revoked before it has ever been heard."""
    if isinstance(command, _OnANode) or (
        isinstance(command, commands.RevokeNode) and command.node not in state.members.enrolments
    ):
        return replace(command, node=find_node(state, command.node).name)
    return command


def _carry_out(state: State, event: Commanded, moment: Moment) -> tuple[list[Change], Outcome]:
    actor = event.actor
    recovery.check_allowed(state, event.command)
    if isinstance(event.command, _OnAJob) and (token := state.members.tokens.get(event.token)):
        find_job(state, event.command.job, token.rights)  # for its suggestions
    match command := _by_name(state, event.command):
        case commands.RunJob():
            changes, outcome = submissions.run(state, command, actor, moment)
            return changes, replace(outcome, warnings=event.warnings)
        case commands.ScaleJob():
            return submissions.scale(state, command, actor, moment)
        case commands.StopJob():
            return jobs.stop(state, command, actor, moment)
        case commands.RevertJob():
            return submissions.revert(state, command, actor, moment)
        case commands.EvaluateJob():
            return jobs.evaluate(state, command, actor, moment)
        case commands.DispatchJob():
            return launches.dispatch(state, command, actor, moment)
        case commands.ForceLaunch():
            return launches.force(state, command, actor, moment)
        case commands.ConfigureScheduling():
            return pools.configure(state, command), Outcome()
        case commands.ApplyNodePool():
            return pools.apply(state, command), Outcome(command.name)
        case commands.DeleteNodePool():
            return pools.delete(state, command), Outcome(command.name)
        case commands.ApplyNamespace():
            return namespaces.apply(state, command), Outcome(command.name)
        case commands.DeleteNamespace():
            return namespaces.delete(state, command, moment.now), Outcome(command.name)
        case commands.CollectGarbage():
            return collector.begin(state, moment.now), Outcome()
        case commands.ActOnAlloc():
            return allocs.act(state, command, actor, moment)
        case commands.DrainNode():
            return drains.request(state, command, actor, moment), Outcome(command.node)
        case commands.CancelDrain():
            return drains.cancel(state, command, actor, moment.now), Outcome(command.node)
        case commands.SetEligibility():
            return nodes.set_eligibility(state, command, actor), Outcome(command.node)
        case commands.PurgeNode():
            return nodes.purge(state, command, moment.now), Outcome(command.node)
        case commands.EnrolNode():
            return enrolments.enrol(state, command, event, moment.now), Outcome(command.node)
        case commands.RevokeNode():
            return enrolments.revoke(state, command, actor, moment.now)
        case commands.CreateToken():
            return tokens.create(state, command, actor, moment.now)
        case commands.RevokeToken():
            return tokens.revoke(state, command), Outcome(command.name)
        case commands.AddServer():
            return servers.add(state, command), Outcome(command.server.name)
        case commands.RemoveServer():
            return servers.remove(state, command), Outcome(command.name)
        case commands.RecoverCluster():
            return recovery.begin(state, moment.now), Outcome()
        case commands.ResumeCluster():
            return recovery.end(state), Outcome(unchanged=not state.cluster.recovering)
        case _:
            assert_never(command)
