"""The one door into the core: state and event in, changes out."""

from typing import assert_never

from msgspec.structs import replace

from roust_protocol import __version__
from roust_protocol.model.records import Term
from roust_server import events
from roust_server.controllers import (
    collector,
    commands,
    drains,
    enrolments,
    nodes,
    recovery,
    rejoining,
    reports,
)
from roust_server.events import Decision, Event, Moment
from roust_server.scheduler.evaluate import evaluate
from roust_server.state.changes import Change
from roust_server.state.indexing import indexed
from roust_server.state.state import State

KEPT_SNAPSHOTS = 2


def decide(state: State, event: Event, moment: Moment) -> Decision:
    """Leaves the state as it was. The same arguments always give the same decision."""
    index, now = moment.index, moment.now
    changes = [indexed(state, change, index, now) for change in _changes(state, event, moment)]
    return Decision(moment, event, changes, __version__)


def _changes(state: State, event: Event, moment: Moment) -> list[Change]:
    cluster, now = state.cluster, moment.now
    match event:
        case events.EvaluationDue():
            return evaluate(state, event, moment)
        case events.NodeReported():
            return reports.take_reports(state, event, now)
        case events.Commanded():
            return commands.obey(state, event, moment)
        case events.NodeGreeted():
            return nodes.greet(state, event, now)
        case events.NodeRecalled():
            return rejoining.take_in(state, event, moment)
        case events.NodeFoundAhead():
            return nodes.note_ahead(state, event, now)
        case events.RecoveryEnded():
            return recovery.end(state)
        case events.NodeCleared():
            return [replace(state.nodes[event.node], leftovers=False)]
        case events.CredentialRenewed():
            return enrolments.renew(state, event)
        case events.NodeRestarting():
            return nodes.expect_restart(state, event, now)
        case events.NodeLagged():
            return nodes.note_lag(state, event, now)
        case events.NodeFellSilent():
            return nodes.mark_down(state, event, now)
        case events.DrainsDue():
            return drains.advance(state, now)
        case events.LockWritten():
            return drains.grant_turns(state, event)
        case events.CollectionDue():
            return collector.collect(state, event)
        case events.CollectionEnded():
            return [replace(cluster, collecting=None)]
        case events.SnapshotSaved():
            return [replace(cluster, snapshots=(*cluster.snapshots, event.sequence)[-KEPT_SNAPSHOTS:])]
        case events.TookOver():
            term = Term(cluster.epoch + 1, moment.seed[:8].hex(), moment.index)
            return [replace(cluster, epoch=term.epoch, leader=event.server, led_since=now), term]
        case _:
            assert_never(event)
