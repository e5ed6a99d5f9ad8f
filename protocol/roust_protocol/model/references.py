"""The `${name}` references that a node fills in."""

import re

REFERENCE = re.compile(r"(\$?)\$\{\s*([\w.-]+)\s*\}")  # a second $ escapes it


def verbatim(text: str) -> str:
    """What a node will turn into this very text."""
    return REFERENCE.sub(r"$\g<0>", text)
