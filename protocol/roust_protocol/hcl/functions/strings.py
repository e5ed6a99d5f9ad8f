import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.values import STRING, List

_WORD_START = re.compile(r"(?<![0-9A-Za-z_])(?<![^\x00-\x7f\s])\w")
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_JOINER = "\u200d"


def characters(text: str, budget: Budget) -> Sequence[str]:
    """What a reader takes for one character: a letter with its accents, a whole emoji or flag, or a CRLF."""
    if text.isascii() and "\r\n" not in text:
        return text
    budget.spend(len(text))
    starts: list[int] = []
    for index, character in enumerate(text):
        if not starts or not _continues(text[index - 1], character, index - starts[-1]):
            starts.append(index)
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def _continues(before: str, character: str, length: int) -> bool:
    if unicodedata.category(before) == "Cc":
        return before + character == "\r\n"
    if "\U0001f1e6" <= character <= "\U0001f1ff":  # two of these make a flag
        return length == 1 and "\U0001f1e6" <= before <= "\U0001f1ff"
    category = unicodedata.category(character)
    is_skin_tone = "\U0001f3fb" <= character <= "\U0001f3ff"
    return category[0] == "M" or is_skin_tone or character == _JOINER or (before, category) == (_JOINER, "So")


def strlen(text: str, *, budget: Budget) -> Decimal:
    return Decimal(len(characters(text, budget)))


def strrev(text: str, *, budget: Budget) -> str:
    return "".join(characters(text, budget)[::-1])


reverse = strrev  # in Nomad it takes no list


def substr(text: str, offset: int, length: int, *, budget: Budget) -> str:
    rest = characters(text, budget)[offset:]
    to_the_end = length < 0 or (length == 0 and offset < 0)
    return "".join(rest if to_the_end else rest[:length])


def lower(text: str, *, budget: Budget) -> str:
    if text.isascii():
        return text.lower()
    budget.spend(len(text))
    return "".join(character.lower()[0] for character in text)


def upper(text: str, *, budget: Budget) -> str:
    if text.isascii():
        return text.upper()
    budget.spend(len(text))
    return "".join(_one_for_one(character, character.upper()) for character in text)


def title(text: str, *, budget: Budget) -> str:
    budget.spend(len(text) // 4)
    return _WORD_START.sub(lambda start: _one_for_one(start[0], start[0].title()), text)


def _one_for_one(character: str, capital: str) -> str:
    return capital if len(capital) == 1 else character  # ß stays, where Python would make it SS


def chomp(text: str) -> str:
    return text.rstrip("\r\n")


def trim(text: str, cut: str, *, budget: Budget) -> str:
    budget.spend_on_text(len(text) * len(cut) // 100)
    return text.strip(cut)


def trimspace(text: str) -> str:
    return text.strip(_SPACES)


def trimprefix(text: str, prefix: str) -> str:
    return text.removeprefix(prefix)


def trimsuffix(text: str, suffix: str) -> str:
    return text.removesuffix(suffix)


def indent(spaces: int, text: str, *, budget: Budget) -> str:
    if spaces < 0:
        raise ValueError("the number of spaces is negative")
    budget.spend_on_text(spaces)
    return replace(text, "\n", "\n" + " " * spaces, budget=budget)


def replace(text: str, old: str, new: str, *, budget: Budget) -> str:
    budget.spend_on_text(text.count(old) * len(new))
    return text.replace(old, new)


def split(separator: str, text: str, *, budget: Budget) -> List:
    budget.spend(text.count(separator))
    return List(STRING, text.split(separator) if separator else text)


def join(separator: str, items: list[str], *more: list[str], budget: Budget) -> str:
    texts = [text for each in (items, *more) for text in each]
    budget.spend_on_text(len(separator) * len(texts))
    return separator.join(texts)
