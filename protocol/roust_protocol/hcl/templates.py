"""The text between the interpolations of strings and heredocs."""

import re
import sys
from collections.abc import Iterator

from msgspec import Struct

from roust_protocol.hcl.source import Place
from roust_protocol.hcl.syntax import Constant, Expression, Template

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


class Interpolation(Struct, frozen=True):
    expression: Expression
    strips_before: bool = False  # ${~
    strips_after: bool = False  # ~}


Part = str | Interpolation


def unescape(text: str, place: Place) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[1] in _ESCAPED:
            return _ESCAPED[escape[1]]
        if len(escape[1]) > 1 and (code := int(escape[1][1:], 16)) <= sys.maxunicode:
            return chr(code)
        raise place.error(f"{escape[0]} is not an escape", r"write \\ for a backslash, and $${ for ${")

    return _ESCAPE.sub(character, text)


def assemble(parts: list[Part], place: Place, *, dedent: bool = False) -> Expression:
    """A heredoc gives each line as a part of its own, since that is as far as a ~ strips."""
    parts = list(_stripped(_dedented(parts) if dedent else parts))
    match parts:
        case [Interpolation(expression)]:
            return expression  # keeps its type: "${var.list}" is a list
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):
        return Constant(place, "".join(texts))
    return Template(place, [Constant(place, p) if isinstance(p, str) else p.expression for p in parts])


def _stripped(parts: list[Part]) -> Iterator[Part]:
    for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
        if isinstance(part, str) and isinstance(before, Interpolation) and before.strips_after:
            part = part.lstrip()
        if isinstance(part, str) and isinstance(after, Interpolation) and after.strips_before:
            part = part.rstrip()
        yield part


def _dedented(parts: list[Part]) -> list[Part]:
    indents = {
        index: len(part) - len(part.lstrip()) if isinstance(part, str) else 0
        for index, part in enumerate(parts)
        if (index == 0 or _ends_line(parts[index - 1])) and not (_ends_line(part) and str(part).isspace())
    }
    least = min(indents.values(), default=0)
    return [p[least:] if isinstance(p, str) and index in indents else p for index, p in enumerate(parts)]


def _ends_line(part: Part) -> bool:
    return isinstance(part, str) and part.endswith("\n")
