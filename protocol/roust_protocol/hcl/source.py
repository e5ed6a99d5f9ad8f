"""Reading a file, and pointing at its lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from roust_protocol.errors import Problem, SpecError

MAX_CHARACTERS = 1_000_000


class Place(Struct, frozen=True):
    file: str
    line: int = 0  # 0 for the file as a whole

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def below(self, lines: int) -> "Place":
        return Place(self.file, self.line + lines) if self.line else self

    def problem(self, cause: str, cure: str = "") -> Problem:
        return Problem(str(self), cause, cure)

    def error(self, cause: str, cure: str = "") -> SpecError:
        return SpecError([self.problem(cause, cure)])


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Notes a SpecError and carries on, so that one run reports everything."""
    try:
        yield
    except SpecError as error:
        problems += error.problems


class blaming(Struct):  # a class, which is several times faster to enter than a generator
    """Gives a place to the ValueError of a conversion."""

    place: Place
    subject: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError):
            raise self.place.error(f"{self.subject}: {error}") from None


def read_text(path: Path | None) -> str:
    """None stands for standard input."""
    place = Place(str(path or "<stdin>"))
    try:
        with open(path or 0, encoding="utf-8-sig", closefd=path is not None) as file:
            return check_length(file.read(MAX_CHARACTERS + 1), place.file)
    except OSError as error:
        cure = "run as a user who may read it" if isinstance(error, PermissionError) else "check the path"
        raise place.error(f"cannot be read ({error.strerror})", cure) from None
    except UnicodeDecodeError:
        raise place.error("is not UTF-8 text", "save it as UTF-8") from None


def check_length(text: str, file: str) -> str:
    if len(text) > MAX_CHARACTERS:
        cure = "move large values into files that the tasks read"
        raise Place(file).error(f"is longer than {MAX_CHARACTERS} characters", cure)
    return text
