"""Which allocs may stay where they are when a new version changes where the job may run."""

from collections.abc import Iterator, Sequence

import numpy as np

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc
from roust_server.scheduler.distinct import Limit, Quota, limits_of
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.plan import Plan
from roust_server.state.group_state import STAYING, Cohort, in_order


def well_placed(plan: Plan, group: Group, cohorts: Sequence[tuple[int, Cohort]]) -> Iterator[Alloc]:
    """Of allocs of older versions, by version. Where a new limit allows only some, the earlier ones stay."""
    columns, needs, limits = plan.state.columns, Needs.of(plan.spec, group), limits_of(plan.spec, group)
    earlier = {version: plan.job.versions[version].spec for version, _ in cohorts}
    known = {version: limits_of(old, old.group(group.name) or group) for version, old in earlier.items()}
    quotas = [_quota(plan, limit) for limit in limits if not all(limit in each for each in known.values())]
    for version, cohort in cohorts:
        old = earlier[version]
        suited = None if Needs.of(old, old.group(group.name) or group) == needs else needs.suited(columns)
        stricter = [quota for quota in quotas if quota.limit not in known[version]]
        for alloc in in_order(cohort):
            row = columns.rows[alloc.node]
            if (suited is None or suited[row]) and all(quota.allows(row) for quota in stricter):
                for quota in quotas:
                    quota.spend(row)
                yield alloc


def _quota(plan: Plan, limit: Limit) -> Quota:
    """Counts the allocs that are known to stay: those of this version, some of them only as of this look."""
    groups = plan.job.groups.values() if limit.group is None else [plan.job.group(limit.group)]
    cohorts = (allocs.cohort(standing, plan.version) for allocs in groups for standing in STAYING)
    current = {alloc.id: alloc for cohort in cohorts for alloc in cohort.values()} | plan.allocs
    columns = plan.state.columns
    rows = [
        columns.rows[alloc.node]
        for alloc in current.values()
        if alloc.version == plan.version
        and limit.group in (None, alloc.group)
        and alloc.live
        and not alloc.stopped_because
    ]
    return Quota(limit, columns, np.bincount(np.array(rows, dtype=np.int64), minlength=len(columns.names)))
