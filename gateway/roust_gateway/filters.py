"""Nomad's filter expressions, such as `Status == "running" and "dc1" in Datacenters`, over JSON data."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from typing import Any

import lark
import msgspec
import re2

from roust_gateway.errors import HttpError
from roust_protocol.errors import did_you_mean, quoted

MAX_FILTER = 2000  # characters
MAX_LOOPS = 2  # each `any` or `all` within another multiplies the work

Data = Mapping[str, Any]
Test = Callable[[Data], bool]

# A key that one of these lacks is empty. Any other that is missing is a mistake.
_MAPS = [
    "Attributes",
    "Details",
    "Drivers",
    "FailedTGAllocs",
    "Meta",
    "QueuedAllocations",
    "Summary",
    "TaskGroups",
    "TaskStates",
]

_GRAMMAR = r"""
?start: either
?either: both ("or" both)*
?both: negated ("and" negated)*
?negated: "not" negated -> negation
    | "(" either ")"
    | term "==" term -> equal
    | term "!=" term -> unequal
    | term "is" [NOT] (EMPTY | NIL) -> lacking
    | term [NOT] "in" term -> within
    | term [NOT] "contains" term -> containing
    | term [NOT] "matches" term -> matching
    | (ANY | ALL) term "as" NAME ["," NAME] "{" either "}" -> loop
term: STRING | NUMBER | NAME (STEP | "[" STRING "]")*

NOT: "not"
EMPTY: "empty"
NIL: "nil"
ANY: "any"
ALL: "all"
NAME: /[A-Za-z_][\w\/]*/
STEP: /\.[\w\/]+/
NUMBER: /-?[0-9]+(\.[0-9]+)?/
STRING: /"(\\.|[^"\\])*"|`[^`]*`/
%ignore /\s+/
"""


def parse_filter(text: str) -> Test:
    if len(text) > MAX_FILTER:
        raise _wrong(f"it is over {MAX_FILTER} characters; shorten it")
    try:
        parser = _parser()
        if sum(token.type in ("ANY", "ALL") for token in parser.lex(text)) > MAX_LOOPS:
            raise _wrong(f"it has more than {MAX_LOOPS} of `any` and `all`; use fewer")
        test: Test = parser.parse(text)  # type: ignore[assignment]
    except lark.UnexpectedInput as error:
        example = '`Status == "running" and Name contains "web"`'
        raise _wrong(f"it makes no sense from character {error.column}; write it like {example}") from None
    return test


class _Term:
    """Either a value or a selector, depending on where it stands."""

    def __init__(self, tokens: list[lark.Token]) -> None:
        words = [_unquoted(token) if token.type == "STRING" else token.lstrip(".") for token in tokens]
        self.text = ".".join(words)
        is_pointer = tokens[0].type == "STRING" and self.text.startswith("/")
        self._path = self.text[1:].split("/") if is_pointer else words

    def select(self, data: Data) -> Any:
        value: Any = data
        for parent, step in pairwise(["", *self._path]):
            if isinstance(value, list | tuple):
                value = value[int(step)] if step in map(str, range(len(value))) else None
            elif not isinstance(value, Mapping):
                return None
            elif step in value or parent in _MAPS:
                value = value.get(step)
            else:
                cure = did_you_mean(step, value) or "choose from " + ", ".join(sorted(value))
                raise _wrong(f"there is no field {quoted(step)}; {cure}")
        return value

    def equals(self, value: object) -> bool:
        if isinstance(value, bool):
            return self.text.lower() in (("1", "t", "true") if value else ("0", "f", "false"))
        return isinstance(value, str | int | float) and self.text == str(value)

    def is_in(self, value: object) -> bool:
        if isinstance(value, str | dict):
            return self.text in value
        return isinstance(value, list | tuple) and any(map(self.equals, value))


@lark.v_args(inline=True)
class _Tests(lark.Transformer[lark.Token, Test]):
    def term(self, *tokens: lark.Token) -> _Term:
        return _Term(list(tokens))

    def either(self, *tests: Test) -> Test:
        return lambda data: any(test(data) for test in tests)

    def both(self, *tests: Test) -> Test:
        return lambda data: all(test(data) for test in tests)

    def negation(self, test: Test) -> Test:
        return lambda data: not test(data)

    def equal(self, field: _Term, value: _Term) -> Test:
        return lambda data: value.equals(field.select(data))

    def unequal(self, field: _Term, value: _Term) -> Test:
        return self.negation(self.equal(field, value))

    def lacking(self, field: _Term, negated: str | None, what: str) -> Test:
        nothing: tuple[object, ...] = (None,) if what == "nil" else (None, "", [], (), {})
        return lambda data: (field.select(data) in nothing) != bool(negated)

    def containing(self, field: _Term, negated: str | None, value: _Term) -> Test:
        return lambda data: value.is_in(field.select(data)) != bool(negated)

    def within(self, value: _Term, negated: str | None, field: _Term) -> Test:
        return self.containing(field, negated, value)

    def matching(self, field: _Term, negated: str | None, pattern: _Term) -> Test:
        options = re2.Options()
        options.log_errors = False
        try:
            search = re2.compile(pattern.text, options).search
        except re2.error:
            raise _wrong(f"{quoted(pattern.text)} is not a regular expression; mend it") from None
        return lambda data: bool(search(str(field.select(data) or ""))) != bool(negated)

    def loop(self, kind: str, field: _Term, first: str, second: str | None, test: Test) -> Test:
        def each(data: Data) -> bool:
            items = field.select(data)
            pairs: Any = enumerate(items if isinstance(items, list | tuple) else ())
            if isinstance(items, dict):  # a single name takes a map's keys, and a list's items
                pairs = items.items() if second else zip(items, items, strict=True)
            named = ({first: key, second: item} if second else {first: item} for key, item in pairs)
            results = (test(ChainMap(names, data)) for names in named)  # type: ignore[arg-type]
            return any(results) if kind == "any" else all(results)

        return each


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", transformer=_Tests())


def _unquoted(token: str) -> str:
    try:
        return token[1:-1] if token.startswith("`") else msgspec.json.decode(str(token), type=str)
    except msgspec.DecodeError:
        raise _wrong(f"{quoted(token)} has a bad escape; put it in backticks instead") from None


def _wrong(cause: str) -> HttpError:
    return HttpError(400, f"failed to read filter expression: {cause}")
