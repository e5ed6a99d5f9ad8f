"""The nodes on which room is being cleared for an urgent job."""

from collections.abc import Iterator

from roust_protocol.model.job import Amounts, JobKey
from roust_protocol.model.records import Evaluation
from roust_protocol.waits import Preempting, Sparing, Wait

_EVERYTHING = Amounts(2**48, 2**48, 2**48)


def nodes_counted_on(evaluation: Evaluation) -> tuple[str, ...]:
    waits = (wait for wait in evaluation.waits if isinstance(wait, Preempting))
    return tuple(dict.fromkeys(node for wait in waits for node in wait.nodes + wait.shared))


def promises(waits: tuple[Wait, ...]) -> Iterator[tuple[str, Amounts]]:
    """The most that the waiting job will take on each node."""
    for wait in waits:
        if isinstance(wait, Preempting):
            nodes, ask = wait.nodes + wait.shared, wait.ask
            most = max(1, wait.count - len(nodes) + 1)
            share = Amounts(most * ask.cpu, most * ask.memory, most * ask.disk)
            yield from ((node, share) for node in nodes)
        elif isinstance(wait, Sparing):  # there is no telling when it will have finished
            yield from ((node, _EVERYTHING) for node in wait.nodes)


class Clearances:
    """They follow from the open evaluations alone, so a new leader has them too."""

    def __init__(self) -> None:
        self.promised: dict[str, Amounts] = {}  # by node
        self._waits: dict[JobKey, tuple[Wait, ...]] = {}
        self._closures: dict[JobKey, tuple[int, frozenset[str]]] = {}  # the job's priority, and its nodes

    def track(self, job: JobKey, evaluation: Evaluation | None) -> None:
        """With the job's open evaluation, whenever that changes."""
        if job in self._waits:
            del self._closures[job]
            for node, share in promises(self._waits.pop(job)):
                self._promise(node, Amounts() - share)
        if evaluation and (waits := [wait for wait in evaluation.waits if isinstance(wait, Preempting)]):
            self._waits[job] = evaluation.waits
            self._closures[job] = (evaluation.priority, frozenset(n for wait in waits for n in wait.nodes))
            for node, share in promises(evaluation.waits):
                self._promise(node, share)

    def closed_to(self, job: JobKey, priority: int) -> frozenset[str]:
        """The nodes that are being cleared for other jobs, which are at least as urgent."""
        theirs = (nodes for key, (rank, nodes) in self._closures.items() if rank >= priority and key != job)
        return frozenset[str]().union(*theirs)

    def is_closed(self, node: str, priority: int) -> bool:
        """To any job of that priority which is not itself clearing it."""
        closures = self._closures.values() if node in self.promised else ()
        return any(rank >= priority and node in nodes for rank, nodes in closures)

    def _promise(self, node: str, change: Amounts) -> None:
        self.promised[node] = self.promised.get(node, Amounts()) + change
        if self.promised[node] == Amounts():
            del self.promised[node]
