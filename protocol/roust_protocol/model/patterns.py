"""Regexps. RE2 never backtracks: each character of a text costs a step for each partial match under way."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import cycle
from typing import Any

MAX_PATTERN_SIZE = 256

_PLAIN = r"(?:[\w:/@ -]|\\[./-])"
_PARTS = re.compile(
    rf"""(?P<name>{_PLAIN}(?:\.?{_PLAIN}){{2,}})
    | (?P<set>\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]])*+\] | \\[pP](?:\{{[^}}]*\}}|.))
    | \\Q.*?(?:\\E|\Z) | \\x\{{\w*\}} | \\x.. | \\. | \{{[\d,]*\}} | \(\?[^:)>]*""",
    re.VERBOSE | re.DOTALL,
)


class TooLarge(ValueError):
    pass


@lru_cache(maxsize=128)
def compiled_pattern(text: str) -> Any:
    """Raises ValueError for a bad one, or one that is too large."""
    pattern = _compiled(text)
    if pattern.programsize > MAX_PATTERN_SIZE and (size := size_of(text)) > MAX_PATTERN_SIZE:
        raise TooLarge(f"its size is {size}, and the limit is {MAX_PATTERN_SIZE}")
    return pattern


def size_of(text: str) -> int:
    """About how many partial matches can be under way. Raises ValueError for a bad pattern.

    That is RE2's count of instructions, but a name or a Unicode class uses few of its own at a time.
    """
    size: int = _compiled(text).programsize
    names = cycle(("(?:ab)", "(?:ba)"))  # RE2 would merge neighbours that begin alike
    with suppress(ValueError):
        size = min(size, _compiled(_PARTS.sub(partial(_stand_in, names), text)).programsize)
    return size


def _stand_in(names: Iterator[str], part: re.Match[str]) -> str:
    if part["name"]:
        return next(names)
    return "(?:x{48})" if part["set"] and r"\p" in part["set"].lower() else part[0]


def _compiled(text: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 1 << 20
    try:
        return re2.compile(text.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise (TooLarge if "too large" in cause else ValueError)(cause) from None
