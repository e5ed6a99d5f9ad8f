"""A job's versions, with those that are pieced together from nodes. A node knows only its own groups."""

from msgspec.structs import replace

from roust_protocol.model.job import Job
from roust_protocol.model.records import JobVersion
from roust_protocol.node_messages import RememberedGroup
from roust_server.state.job_state import JobState


class ReportedVersions:
    def __init__(self, job: JobState, node: str, now: float) -> None:
        self.changed: dict[int, JobVersion] = {}
        self._versions = dict(job.versions)
        self._node = node
        self._now = now

    def has(self, group: RememberedGroup) -> bool:
        known = self._versions.get(group.version)
        return known is not None and _includes(known.spec, group.job)

    def number_of(self, group: RememberedGroup, lowest: int) -> int:
        """The node's own number, unless that is too low or means something else here."""
        numbers = [group.version, *(number for number, v in self._versions.items() if v.reported_by)]
        for number in numbers:
            if number >= lowest and self._fit(number, group.job):
                return number
        number = max(self._versions) + 1
        self._fit(number, group.job)
        return number

    def _fit(self, number: int, part: Job) -> bool:
        known = self._versions.get(number)
        if known is None:
            known = JobVersion(part, number, self._now, reported_by=self._node)
        elif _includes(known.spec, part):
            return True
        elif known.reported_by and _could_include(known.spec, part):
            known = replace(known, spec=replace(part, groups=known.spec.groups + part.groups))
        else:
            return False
        self._versions[number] = self.changed[number] = known
        return True


def _includes(whole: Job, part: Job) -> bool:
    return part.groups[0] in whole.groups and replace(whole, groups=part.groups) == part


def _could_include(whole: Job, part: Job) -> bool:
    return whole.group(part.groups[0].name) is None and replace(whole, groups=part.groups) == part
