"""The Python API: `async with Client.connect() as client: await client.run_job(Job(...))`."""

from roust.client import Client
from roust_protocol import __version__
from roust_protocol.errors import Denied, NotFound, Refused, RoustError, SpecError, Unreachable
from roust_protocol.model.job import (
    Disconnect,
    EphemeralDisk,
    Group,
    Job,
    Logs,
    Migrate,
    Reschedule,
    Resources,
    Restart,
    Task,
    Update,
)

__all__ = [
    "Client",
    "Denied",
    "Disconnect",
    "EphemeralDisk",
    "Group",
    "Job",
    "Logs",
    "Migrate",
    "NotFound",
    "Refused",
    "Reschedule",
    "Resources",
    "Restart",
    "RoustError",
    "SpecError",
    "Task",
    "Unreachable",
    "Update",
    "__version__",
]
