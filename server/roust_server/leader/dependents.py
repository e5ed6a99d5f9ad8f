"""Which jobs are waiting for which others."""

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Evaluation
from roust_protocol.waits import AwaitingJob


class Dependents:
    def __init__(self) -> None:
        self._awaited_by: dict[JobKey, list[JobKey]] = {}
        self._waiting_for: dict[JobKey, dict[JobKey, None]] = {}

    def of(self, job: JobKey) -> list[JobKey]:
        return list(self._waiting_for.get(job, ()))

    def track(self, key: JobKey, evaluation: Evaluation | None) -> None:
        for other in self._awaited_by.pop(key, ()):
            del self._waiting_for[other][key]
            if not self._waiting_for[other]:
                del self._waiting_for[other]
        waits = evaluation.waits if evaluation else ()
        for other in dict.fromkeys(wait.job for wait in waits if isinstance(wait, AwaitingJob)):
            self._awaited_by.setdefault(key, []).append(other)
            self._waiting_for.setdefault(other, {})[key] = None
