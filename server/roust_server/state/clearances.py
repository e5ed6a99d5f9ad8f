"""The nodes on which room is being cleared for an urgent job."""

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Evaluation
from roust_protocol.waits import Preempting


def nodes_cleared_by(evaluation: Evaluation | None) -> tuple[str, ...]:
    waits = evaluation.waits if evaluation else ()
    return tuple(dict.fromkeys(node for wait in waits if isinstance(wait, Preempting) for node in wait.nodes))


class Clearances:
    """They follow from the open evaluations alone, so a new leader has them too."""

    def __init__(self) -> None:
        self._by_job: dict[JobKey, tuple[int, frozenset[str]]] = {}  # its priority, and its nodes

    def track(self, job: JobKey, evaluation: Evaluation | None) -> None:
        """With the job's open evaluation, whenever that changes."""
        if evaluation and (nodes := nodes_cleared_by(evaluation)):
            self._by_job[job] = (evaluation.priority, frozenset(nodes))
        else:
            self._by_job.pop(job, None)

    def closed_to(self, job: JobKey, priority: int) -> frozenset[str]:
        """The nodes that are being cleared for other jobs, which are at least as urgent."""
        theirs = (nodes for key, (rank, nodes) in self._by_job.items() if rank >= priority and key != job)
        return frozenset[str]().union(*theirs)

    def is_closed(self, node: str, priority: int) -> bool:
        """To any job of that priority which is not itself clearing it."""
        return any(rank >= priority and node in nodes for rank, nodes in self._by_job.values())
