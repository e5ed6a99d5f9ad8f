"""One round of leading, without I/O: hear what has arrived, decide, and then say what is to be sent."""

from collections.abc import Iterator

import structlog
from msgspec.structs import replace

from roust_server.controllers.recovery import awaited
from roust_server.decide import decide
from roust_server.events import Decision, EvaluationDue, Event, Moment, RecoveryEnded
from roust_server.leader.agenda import Agenda
from roust_server.leader.backlog import Backlog
from roust_server.leader.backup_desk import BackupDesk
from roust_server.leader.client_desk import ClientDesk
from roust_server.leader.issuer import Issuer
from roust_server.leader.liveness import Liveness
from roust_server.leader.node_desk import NodeDesk
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.plan_desk import PlanDesk
from roust_server.leader.query_desk import QueryDesk
from roust_server.queries.feed import Feed
from roust_server.state.state import State
from roust_server.world import World

log = structlog.get_logger()

# A round takes on about one slice of unprompted work. A look that changes nothing counts as this much.
_COST_OF_A_LOOK = 5
_SLOWER_WHEN_BEHIND = 10
_LONGEST_LOOKING = 0.05  # seconds, since a look may be dear and yet change little


class Rounds:
    def __init__(self, state: State, feed: Feed, world: World) -> None:
        settings, now = world.settings, world.clock()
        issuer = Issuer(state, world.authority, settings.timings.credential_life)
        self.now = now
        self.liveness = Liveness(state, settings.timings, now)
        self._nodes = NodeDesk(state, self.liveness, issuer, self.submit)
        self._queries = QueryDesk(state, feed)
        self._plans = PlanDesk(state, lambda fork, now: self._agenda.fork(fork, now), settings.slice)
        backups = BackupDesk(state, world)
        self.clients = ClientDesk(state, issuer, self._queries, backups, self.submit, self._plans)
        self._agenda = Agenda(state, settings, now)
        self._state = state
        self._settings = settings
        self._clock = world.clock
        self._new_seed = world.new_seed
        self.backlog = Backlog(state, settings.slice, self._nodes.hear)
        self._batch: list[Decision] = []
        self._spent = 0

    def submit(self, event: Event) -> bool:
        """Decide and apply. False if deciding hit a bug, which costs this one event and not the cluster."""
        try:
            decision = decide(self._state, event, Moment(self._state.index + 1, self.now, self._new_seed()))
        except Exception:
            log.exception("a decision failed and changed nothing", cause=type(event).__name__)
            return False
        self._spent += _COST_OF_A_LOOK + len(decision.changes)
        if decision.changes:
            self._apply(decision)
        return True

    def finish(self) -> list[Decision]:
        """Do what has fallen due, and hand over all that this round decided."""
        self.backlog.end_round()
        if not self._state.cluster.recovering:
            self._do_what_is_due()
        elif self.liveness.has_listened_long_enough(self.now) and not awaited(self._state):
            self.submit(RecoveryEnded())
        batch, self._batch = self._batch, []
        return batch

    def outgoing(self) -> Iterator[Outgoing]:
        """Call this only once the batch is acknowledged."""
        yield from self._nodes.outgoing()
        yield from self.clients.outgoing(self.now)

    def next_time(self) -> float:
        if self.backlog:
            return self.now
        answers_due = min(self._queries.next_time(self.now), self._plans.next_time(self.now))
        if self._state.cluster.recovering:
            return answers_due
        return min(answers_due, self._agenda.next_time(self.now), self.liveness.next_check)

    def _apply(self, decision: Decision) -> None:
        state, before = self._state, self._state.cluster
        self._batch.append(decision)
        self._nodes.reassign(self._queries.apply(decision))
        if state.cluster.incarnation != before.incarnation:
            self.liveness.start_over(self.now)
        if before.recovering and not state.cluster.recovering:  # like a new leader, it looks at everything
            self._agenda = Agenda(state, self._settings, self.now)
        elif not state.cluster.recovering:
            self._agenda.notice(decision)

    def _do_what_is_due(self) -> None:
        self._spent, budget = 0, self._settings.slice
        for silent in self.liveness.fallen_silent(self.now):
            self.submit(silent)
            if self._spent >= budget:  # nothing is placed until the last is marked, lest it go to one of them
                break
        if self.backlog:  # each placement brings more reports, and those that wait too long come again
            budget = max(budget // _SLOWER_WHEN_BEHIND, 2)
        until = self._clock() + _LONGEST_LOOKING
        while self._spent < budget and (event := self._agenda.next_event(self.now)):
            self.submit(replace(event, slice=budget) if isinstance(event, EvaluationDue) else event)
            if self._clock() > until:
                break
        if drains_due := self._agenda.drain_event(self.now):  # a busy scheduler does not starve them
            self.submit(drains_due)
