"""What of the decisions goes into the server's own log: the few things that an operator looks for there."""

import structlog

from roust_protocol.model.receipts import Receipt
from roust_protocol.model.records import Drain, JobHead, Node
from roust_server.events import Commanded, Decision, EvaluationDue, NodeReported, RecoveryEnded, SnapshotSaved
from roust_server.state.changes import RemoveDrain, RemoveNode

log = structlog.get_logger()


def log_news(batch: list[Decision]) -> None:
    for decision in batch:
        if isinstance(decision.event, Commanded) and isinstance(receipt := decision.changes[-1], Receipt):
            outcome = (
                {"refused": receipt.failure.message}
                if receipt.failure
                else {"subject": receipt.result.subject}
            )
            log.info("command", actor=receipt.actor, command=type(decision.event.command).__name__, **outcome)
        if isinstance(decision.event, SnapshotSaved):
            log.info("snapshot saved", sequence=decision.event.sequence)
        elif isinstance(decision.event, RecoveryEnded):
            log.info("recovered")
        elif not isinstance(decision.event, EvaluationDue | NodeReported):
            for change in decision.changes:
                match change:
                    case Node(status_at=decision.moment.now):
                        log.info(f"node is {change.status}", node=change.name, because=str(change.because))
                    case RemoveNode():
                        log.info("node removed", node=change.node)
                    case JobHead() if change.held:
                        log.warning("job is held", because=str(change.held))
                    case Drain():
                        log.info("drain", node=change.node, turn=change.turn, forced=change.forced)
                    case RemoveDrain():
                        log.info("drain ended", node=change.node)
