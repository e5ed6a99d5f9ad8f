"""The one limit on the work, and so on the memory, that reading a file may take."""

from decimal import Decimal

from roust_protocol.hcl.syntax import MAX_DEPTH
from roust_protocol.hcl.values import Map, Type, Uniform, Value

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

    def weigh(self, *values: Value | Type) -> None:
        """Pays for a walk through values and their types, which may hold the same part many times over.

        What passes is also shallow enough for that walk to recurse.
        """
        level = list(values)
        for depth in range(MAX_DEPTH + 1):
            price = 1 + depth // 5  # a set within sets is sorted again with each of them
            below: list[Value | Type] = []
            characters = 0
            for value in level:
                if isinstance(value, str):
                    characters += len(value)
                elif isinstance(value, Decimal):
                    characters += len(str(value)) + abs(value.adjusted())
                elif isinstance(value, Type):
                    self.spend(len(value.parts) * price)
                    below += *value.parts, *value.names
                elif isinstance(value, list | dict):
                    self.spend((len(value) + 1) * price)
                    below += value if isinstance(value, list) else (*value, *value.values())
                    if isinstance(value, Uniform | Map) and value.item.parts:
                        below.append(value.item)
            self.spend_on_text(characters * price)
            if not (level := below):
                return
        raise ValueError(f"the value is nested more than {MAX_DEPTH} deep; flatten it")
