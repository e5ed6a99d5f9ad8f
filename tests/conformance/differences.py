"""Where roust differs from Nomad on purpose. A test states both behaviours; docs/nomad.md lists them."""

import os
from enum import Enum

ON_NOMAD = os.environ.get("CONFORMANCE_PRODUCT") == "nomad"


class Difference(Enum):
    USER_ERRORS = "User errors"
    TOKENS = "Tokens"
    UNSUPPORTED_FIELDS = "Unsupported fields"
    EARLY_CHECKS = "Early checks"
    FILE_ERRORS = "File errors"
    SECRETS = "Secrets"
    FOLLOWED_LOGS = "Followed logs"
    EXEC = "Exec"
    FILTERS = "Filters"
    STOP = "Stop"
    PURGE = "Purge"
    SCALING = "Scaling"
    DEPLOYMENTS = "Deployments"
    DRAINS = "Drains"
    NODE_ADDRESSES = "Node addresses"
    EVENTS = "Events"
    POOLS = "Node pools"
    SETTINGS = "Scheduler settings"
    SCORES = "Scores"
    PLACEMENT_FAILURES = "Placement failures"
    PREEMPTION = "Preemption"
    SYSTEM_JOBS = "System jobs"

    def __call__(self, *, nomad, roust):
        """What to expect of the product under test."""
        return nomad if ON_NOMAD else roust


def user_error(status=400):
    return Difference.USER_ERRORS(nomad=500, roust=status)
