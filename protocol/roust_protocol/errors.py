"""Errors that a user can do something about. Anything else that is raised is a bug in roust."""

from collections.abc import Iterable, Sequence

from msgspec import Struct


class RoustError(Exception):
    """Its text names the place, the cause and the cure, and is shown with no traceback."""

    index: int | None = None  # of the state that it is about, if it is the leader's answer


class NotFound(RoustError):
    """No job, alloc, node or evaluation goes by that name."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind  # of what is missing, such as "job"


class Refused(RoustError):
    """The cluster understood the request and changed nothing."""


class Denied(Refused):
    """The token does not allow this, or is no longer valid."""


class Conflict(Refused):
    """The job is not at the index that a command insisted on. An index of 0 stands for no job."""

    def __init__(self, expected: int, actual: int) -> None:
        found = f"job exists with conflicting job modify index: {actual}"
        if not (expected and actual):
            found = "job already exists" if actual else "job does not exist"
        super().__init__(f"Enforcing job modify index {expected}: {found}")  # Nomad's CLI looks for this
        self.expected, self.actual = expected, actual


class Unreachable(RoustError):
    """No answer came. A command that ends this way may or may not have taken effect."""


class Problem(Struct, frozen=True):
    """One thing wrong with a job."""

    where: str
    cause: str
    cure: str = ""
    # Field names, tuple positions and map keys from the job down, for finding the line in a file.
    path: tuple[str | int, ...] = ()

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}" + (f"; {self.cure}" if self.cure else "")


class SpecError(Refused):
    """A job cannot be accepted. All its problems are listed, so that one edit fixes it."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


def closest(word: str, known: Iterable[str], likeness: float = 0.6) -> list[str]:
    """The known word that a misspelt one was meant to be, if any is close."""
    from difflib import get_close_matches

    return get_close_matches(word[:128], known, n=1, cutoff=likeness)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A cure for a misspelt word, or nothing."""
    return "".join(f'did you mean "{meant}"?' for meant in closest(word, known))


def quoted(text: object) -> str:
    """A user's word as a message shows it: short, on one line, and safe to encode."""
    shown = repr(text[:60])[1:-1] + "..." * (len(text) > 60) if isinstance(text, str) else "?"
    return f'"{shown}"'
