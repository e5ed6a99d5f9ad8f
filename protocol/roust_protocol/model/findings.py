"""What is wrong with a job, and in which field."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, NoReturn, Self

from roust_protocol.errors import quoted

MAX_PROBLEMS = 200  # finding more would only take time

FieldPath = tuple[str | int, ...]


class Finding(NamedTuple):
    path: FieldPath
    cause: str
    cure: str = ""
    # The rules compute with a job's values, so they cannot be applied to a malformed one. What roust is
    # lacking is refused whatever it holds.
    level: Literal["warning", "error", "lacking", "malformed"] = "error"


Findings = Iterator[Finding]


class _Enough(Exception):
    pass


class Report:
    """Collects findings. Too many errors end the `with` block that it heads."""

    def __init__(self) -> None:
        self.errors: list[Finding] = []
        self.warnings: list[Finding] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        return kind is _Enough

    def add(self, finding: Finding) -> None:
        if finding.level == "warning":
            self.warnings.append(finding)
        elif len(self.errors) < MAX_PROBLEMS:
            self.errors.append(finding)
        else:
            self.give_up(Finding((), "there are more problems than these", "fix them and try again"))

    def give_up(self, finding: Finding) -> NoReturn:
        self.errors.append(finding)
        raise _Enough


def subject_of(path: FieldPath) -> str:
    """The field as seen from its job, group or task: `resources.cpu`, `config.args[2]`."""
    while len(path) > 2 and path[0] in ("groups", "tasks"):
        path = path[2:]
    return dotted(path)


def dotted(path: FieldPath) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{quoted(s)[1:-1]}" for s in path).removeprefix(".")
