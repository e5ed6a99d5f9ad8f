"""The one limit on the work, and so on the memory, that reading a file may take."""

from decimal import Decimal

from roust_protocol.hcl.syntax import MAX_DEPTH
from roust_protocol.hcl.values import Value

MAX_STEPS = 1_000_000
CHARACTERS_PER_STEP = 16


class Exhausted(Exception):
    """Not a SpecError until it has left the evaluator, so that try() and its kin cannot swallow it."""


class Budget:
    """A step is one expression evaluated, one item of a collection visited, or a few characters of text."""

    def __init__(self) -> None:
        self.left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise Exhausted

    def spend_on_text(self, characters: int) -> None:
        """Called before the text is made."""
        self.spend(max(characters, 0) // CHARACTERS_PER_STEP)

    def weigh(self, *values: Value) -> None:
        """Pays for one walk through values, which may hold the same part many times over.

        What passes is also shallow enough for that walk to recurse.
        """
        level: list[Value] = list(values)
        for _ in range(MAX_DEPTH + 1):
            below: list[Value] = []
            characters = 0
            for value in level:
                if isinstance(value, str):
                    characters += len(value)
                elif isinstance(value, Decimal):
                    characters += len(str(value)) + abs(value.adjusted())
                elif isinstance(value, list | dict):
                    self.spend(len(value) + 1)
                    below += value if isinstance(value, list) else (*value, *value.values())
            self.spend_on_text(characters)
            if not (level := below):
                return
        raise ValueError(f"the value is nested more than {MAX_DEPTH} deep; flatten it")
