"""How one version of a job differs from another. `job_diff` works it out."""

from typing import Literal

from msgspec import Struct

Kind = Literal["Added", "Deleted", "Edited", "None"]
Effect = Literal["in place", "replacement", "create", "destroy"]


class Written(Struct, frozen=True):
    """A field and its values as a job file has them. A value that is absent is empty."""

    name: str
    old: str
    new: str


class FieldDiff(Struct, frozen=True):
    """Its name and values are those of Nomad's JSON."""

    kind: Kind
    name: str
    old: str
    new: str
    written: Written
    forces: Effect | None  # None within a block that comes or goes as a whole


class Diff(Struct, frozen=True):
    """Of a job, a group, a task, or a block within one. It holds only what differs.

    A block that comes or goes holds only the fields that are not at their defaults.
    """

    kind: Kind
    name: str
    written: str  # its heading in a job file
    forces: Effect | None  # of a block that comes or goes
    fields: list[FieldDiff]
    parts: list["Diff"]
    groups: list["Diff"]
    tasks: list["Diff"]
