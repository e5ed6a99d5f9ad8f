import re
from datetime import datetime, timedelta

from roust_protocol.durations import parse_duration
from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import Budget

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:[0-5]\d)", re.ASCII)
_PIECE = re.compile(r"''|'(?P<quoted>(?:[^']|'')*+)'|(?P<verb>([A-Za-z])\3*+|')")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_STEPS = 20


def formatdate(spec: str, timestamp: str, *, budget: Budget) -> str:
    budget.spend(_STEPS + len(spec))
    verbs = _verbs(_moment(timestamp))

    def filled(piece: re.Match[str]) -> str:
        if not piece["verb"]:
            return (piece["quoted"] or "''").replace("''", "'")
        if piece["verb"] not in verbs:
            cure = f"put plain text between two ', or use {' '.join(verbs)}"
            raise ValueError(f"{quoted(piece[0])} is not a part of a date; {cure}")
        return verbs[piece["verb"]]

    return _PIECE.sub(filled, spec)


def timeadd(timestamp: str, duration: str, *, budget: Budget) -> str:
    budget.spend(_STEPS + len(duration))
    sign = -1 if duration.startswith("-") else 1
    try:
        seconds = parse_duration(duration[1:] if duration.startswith(("-", "+")) else duration)
    except ValueError:
        raise ValueError(f'{quoted(duration)} is not a duration such as "90s" or "-1h30m"') from None
    if seconds * 10**9 >= 2**63:
        raise ValueError("a duration is at most 292 years")
    try:
        moment = _moment(timestamp) + timedelta(microseconds=sign * round(seconds * 10**9) // 1000)
    except OverflowError:
        raise ValueError("the result is not between the years 1 and 9999") from None
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def _moment(timestamp: str) -> datetime:
    if not _TIMESTAMP.fullmatch(timestamp):
        raise ValueError(f'{quoted(timestamp)} is not a time such as "2026-01-31T23:59:00Z"')
    return datetime.fromisoformat(timestamp)


def _verbs(moment: datetime) -> dict[str, str]:
    month, day = _MONTHS.split()[moment.month - 1], _DAYS.split()[moment.weekday()]
    zone, half = moment.isoformat()[-6:], "AM" if moment.hour < 12 else "PM"
    numbers = {"M": moment.month, "D": moment.day, "h": moment.hour, "H": moment.hour % 12 or 12}
    numbers |= {"m": moment.minute, "s": moment.second}
    return {
        "YYYY": f"{moment.year:04}",
        "YY": f"{moment.year % 100:02}",
        "MMMM": month,
        "MMM": month[:3],
        "EEEE": day,
        "EEE": day[:3],
        **{letter * width: f"{number:0{width}}" for letter, number in numbers.items() for width in (2, 1)},
        "AA": half,
        "aa": half.lower(),
        "ZZZZZ": zone,
        "ZZZZ": zone.replace(":", ""),
        "ZZZ": zone.replace(":", "") if moment.utcoffset() else "UTC",
        "Z": zone if moment.utcoffset() else "Z",
    }
