"""Text to a tree, by python-hcl2's grammar, with syntax errors in a user's words.

The grammar is loaded here because the package's own loader caches it inside the installation, and a
read-only one would rebuild it on every run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from roust_protocol.errors import SpecError, quoted
from roust_protocol.hcl.source import Place
from roust_protocol.hcl.syntax import MAX_DEPTH, too_deep

if TYPE_CHECKING:
    from lark import Lark, ParseTree, Token

MAX_TOKENS = 100_000

_MULTILINE = {"LPAR", "LSQB", "INTERP_START", "DIRECTIVE_START", "FOR"}  # line breaks mean nothing inside
_OPENERS = {"LBRACE", "LPAR", "LSQB", "INTERP_START", "DIRECTIVE_START", "DBLQUOTE"}
_CLOSERS = {"RBRACE", "RPAR", "RSQB"}
_INFIX = {"PLUS", "MINUS", "ASTERISK", "SLASH", "PERCENT", "QMARK", "COLON", "DOUBLE_AMP", "DOUBLE_PIPE"}
_INFIX |= {"DOUBLE_EQ", "NEQ", "LT", "GT", "LEQ", "GEQ"}
_HEREDOC = re.compile(r"<<-?([\w-]*)")


class TreeReader:
    """Parses the pieces of one file, which share a limit on their size."""

    def __init__(self) -> None:
        self._tokens_left = MAX_TOKENS

    def read(
        self, text: str, rule: Literal["start", "lone_value", "heredoc_span"], place: Place, offset: int = 0
    ) -> ParseTree:
        """A heredoc span ends at its closing brace, whatever follows. `place` is the line at `offset`."""
        from lark import UnexpectedInput

        parser = _grammar().parse_interactive(text, start=rule)
        parser.lexer_thread.state.line_ctr.char_pos = offset  # type: ignore[union-attr]
        unclosed: list[Token] = []
        previous = ""
        try:
            for token in parser.lexer_thread.lex(parser.parser_state):  # type: ignore[no-untyped-call]
                self._count(place)
                if token.type == "NL_OR_COMMENT" and unclosed and unclosed[-1].type in _MULTILINE:
                    continue
                parser.feed_token(token)
                if "NL_OR_COMMENT" in (previous, token.type) and not _INFIX.isdisjoint(
                    (previous, token.type)
                ):
                    cause = "a line cannot break at an operator"
                    raise place.below(token.line - 1).error(cause, "put the whole expression in ( )")
                previous = token.type
                _track_brackets(token, unclosed)
                if len(unclosed) > MAX_DEPTH:
                    raise too_deep(place.below(token.line - 1))
                if rule == "heredoc_span" and not unclosed:
                    break
            tree: ParseTree = parser.feed_eof()  # type: ignore[no-untyped-call]
        except UnexpectedInput as error:
            at_end = getattr(error, "token", None) == ""
            position = len(text) if at_end else error.pos_in_stream or offset
            raise _explain(text[offset:], position - offset, unclosed, place) from None
        return tree

    def _count(self, place: Place) -> None:
        self._tokens_left -= 1
        if self._tokens_left < 0:
            raise Place(place.file).error(f"holds more than {MAX_TOKENS} words and signs", "split the job")


def _track_brackets(token: Token, unclosed: list[Token]) -> None:
    inside = unclosed[-1].type if unclosed else ""
    if token.type in _CLOSERS or token.type == inside == "DBLQUOTE":
        unclosed.pop()
    elif token.type in _OPENERS:
        unclosed.append(token)
    elif token.type == "FOR" and inside == "LBRACE":
        unclosed[-1] = unclosed[-1].update(type="FOR")


def _explain(text: str, position: int, unclosed: list[Token], start: Place) -> SpecError:
    place = start.below(text.rstrip().count("\n", 0, position))
    rest = text[position:].partition("\n")[0].strip(" \t")
    found = quoted(rest) if rest else "end of line"
    inside = str(unclosed[-1]) if unclosed else ""
    opened = start.below((unclosed[-1].line or 1) - 1) if unclosed else place
    if inside == '"':
        return opened.error("this string is not closed on its line", 'add the ", or use a heredoc')
    if inside in ("${", "%{"):
        cause = f"unexpected {found} inside {inside} }}"
        return opened.error(cause, f"to pass {inside} on to the task as it is, write {inside[0]}{inside}")
    if inside and position == len(text):
        return opened.error(f'this "{inside}" is never closed', "add its closing bracket")
    if heredoc := _HEREDOC.match(rest):
        if heredoc[0] != text[position:].partition("\n")[0]:
            return place.error(f"{quoted(heredoc[0])} must end its line", "remove what follows, spaces too")
        cure = f"close with {quoted(heredoc[1])[1:-1] or 'a marker'} on a line of its own"
        return place.error(f"the heredoc {found} is not closed", cure)
    if rest[:1] in set("'`\u2018\u2019\u201c\u201d"):
        return place.error(f"unexpected {found}", 'put strings in straight double quotes (")')
    if rest[:1].isspace():
        return place.error(f"U+{ord(rest[0]):04X} looks like a space, and is not one", "type a plain space")
    if inside in ("(", "["):
        cure = f'look for a missing comma, or close the "{inside}" of line {opened.line}'
        return place.error(f"unexpected {found}", cure)
    return place.error(f"unexpected {found}", 'write name = value, or open a block with name "label" {')


class _LineBreaksAnywhere:
    """Has the lexer yield line breaks even where the grammar takes none, for the reader to drop."""

    always_accept = ("NL_OR_COMMENT",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _grammar() -> Lark:
    from lark import Lark

    package = find_spec("hcl2")  # not imported: that would load all its serialisers
    assert package and package.origin
    files = Path(package.origin).with_name("hcl2.lark"), Path(__file__).with_name("amendments.lark")
    return Lark(
        "\n".join(file.read_text(encoding="utf-8") for file in files),
        parser="lalr",
        start=["start", "lone_value", "heredoc_span"],
        postlex=_LineBreaksAnywhere(),
        maybe_placeholders=False,
        cache=_cache_file(),
    )


def _cache_file() -> str | Literal[False]:
    with suppress(OSError, RuntimeError):  # with no home to write in, reading is only slower
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "roust"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.geteuid():  # the cache is a pickle, so it must be our own
            return str(folder / "hcl-grammar")
    return False
