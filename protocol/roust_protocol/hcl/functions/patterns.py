"""Regular expressions, by RE2: its syntax is Go's, and no pattern makes it backtrack."""

import re
from typing import Any

import re2

from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import Budget

_GROUP = re.compile(r"\$(?:\$|(\w+)|\{(\w+)\})")
_MAX_PROGRAM_BYTES = 1 << 20
_MATCH_STEPS = 5
_COMPARISONS_PER_STEP = 1000


def regex_replace(text: str, pattern: str, replacement: str, *, budget: Budget) -> str:
    compiled, data = _compiled(pattern, budget), text.encode()
    groups = {str(number): number for number in range(compiled.groups + 1)}
    groups |= {name.decode(): number for name, number in compiled.groupindex.items()}
    pieces: list[bytes] = []
    position, copied = 0, -1
    while position <= len(data):
        # At worst, one search tries every instruction, for every group, on all the text that is left.
        comparisons = (len(data) - position) * compiled.programsize * (1 + compiled.groups // 8)
        budget.spend(_MATCH_STEPS + replacement.count("$") + comparisons // _COMPARISONS_PER_STEP)
        if not (found := compiled.search(data, position)):
            break
        start, end = found.span()
        splits_character = start < len(data) and data[start] & 0xC0 == 0x80
        if end > copied and not splits_character:  # an empty match right after another does not count
            pieces += data[max(copied, 0) : start], _expanded(replacement, found, groups, budget)
            copied = end
        position = max(end, position + 1)
    return b"".join([*pieces, data[max(copied, 0) :]]).decode()


def _compiled(pattern: str, budget: Budget) -> Any:
    if "\\C" in pattern.replace("\\\\", ""):
        raise ValueError("\\C, which could split a character, is not supported")
    options = re2.Options()
    options.log_errors, options.max_mem = False, _MAX_PROGRAM_BYTES
    budget.spend(len(pattern) + 100 * pattern.lower().count("\\p"))  # a Unicode class is slow to build
    try:
        compiled = re2.compile(pattern.encode(), options)
    except re2.error as error:
        budget.spend(_MAX_PROGRAM_BYTES // 100)
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"{quoted(pattern)} is not a regular expression: {quoted(reason)}") from None
    budget.spend(compiled.programsize // 4)
    return compiled


def _expanded(replacement: str, found: Any, groups: dict[str, int], budget: Budget) -> bytes:
    def group(reference: re.Match[str]) -> str:
        if not (name := reference[1] or reference[2]):
            return "$"
        data: bytes = (name in groups and found[groups[name]]) or b""
        budget.spend_on_text(len(data))
        return data.decode()

    budget.spend_on_text(len(replacement))
    return _GROUP.sub(group, replacement).encode()
