"""Strings and heredocs: their text, interpolations and directives, put together as one expression."""

import re
import sys
from collections.abc import Iterator

from msgspec import Struct

from roust_protocol.hcl.source import Place
from roust_protocol.hcl.syntax import (
    MAX_DEPTH,
    Conditional,
    Constant,
    Expression,
    For,
    Repetition,
    Template,
    too_deep,
)
from roust_protocol.hcl.values import composed

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_SURROGATES = range(0xD800, 0xE000)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


class Span(Struct, frozen=True):
    """A ${ }, or with a keyword a %{ }."""

    place: Place
    keyword: str
    expression: Expression | None
    names: tuple[str, ...]  # those of a %{ for }
    strips_before: bool  # ${~
    strips_after: bool  # ~}


Part = str | Span


def unescape(text: str, place: Place) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[1] in _ESCAPED:
            return _ESCAPED[escape[1]]
        code = int(escape[1][1:] or "-1", 16)
        if 0 <= code <= sys.maxunicode and code not in _SURROGATES:
            return chr(code)
        raise place.error(f"{escape[0]} is not an escape", r"write \\ for a backslash, and $${ for ${")

    return _ESCAPE.sub(character, text)


def assemble(parts: list[Part], place: Place, *, dedent: bool = False) -> Expression:
    """A heredoc gives each line as a part of its own, since that is as far as a ~ strips."""
    parts = list(_stripped(parts))
    match parts:
        case [Span(_, "", Expression() as expression)]:
            return expression  # keeps its type: "${var.list}" is a list
    template, stray = _run(iter(_dedented(parts) if dedent else parts), place, 0)
    if stray:
        raise stray.place.error(f"this %{{ {stray.keyword} }} closes nothing", "remove it")
    return template


def _run(parts: Iterator[Part], place: Place, depth: int) -> tuple[Expression, Span | None]:
    """The parts up to the next else, endif or endfor of this depth, and that directive."""
    if depth > MAX_DEPTH:
        raise too_deep(place)
    pieces: list[Expression] = []
    texts: list[str] = []
    end = None
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
            continue
        if part.expression is None:
            end = part
            break
        if texts:
            pieces.append(Constant(place, composed("".join(texts))))
            texts = []
        pieces.append(
            _directive(part, part.expression, parts, depth + 1) if part.keyword else part.expression
        )
    last = Constant(place, composed("".join(texts)))
    return Template(place, [*pieces, last] if texts else pieces) if pieces else last, end


def _directive(start: Span, subject: Expression, parts: Iterator[Part], depth: int) -> Expression:
    place, closer = start.place, "end" + start.keyword
    content, end = _run(parts, place, depth)
    otherwise: Expression = Constant(place, "")
    if start.keyword == "if" and end and end.keyword == "else":
        otherwise, end = _run(parts, place, depth)
    if not end or end.keyword != closer:
        cure = f"add %{{ {closer} }}" + (
            f" before the %{{ {end.keyword} }} of line {end.place.line}" if end else ""
        )
        raise place.error(f"this %{{ {start.keyword} }} is never closed", cure)
    if start.keyword == "if":
        return Conditional(place, subject, content, otherwise)
    return Repetition(place, For(place, start.names, subject, content))


def _stripped(parts: list[Part]) -> Iterator[Part]:
    for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
        if isinstance(part, str) and isinstance(before, Span) and before.strips_after:
            part = part.lstrip()
        if isinstance(part, str) and isinstance(after, Span) and after.strips_before:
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
