"""When a periodic job is due. cronsim does the matching; this adds what Nomad's cron lines have beyond it."""

import re
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from roust_protocol.errors import did_you_mean, quoted
from roust_protocol.model.job import Periodic

MAX_LINE = 256  # characters
MAX_WORKDAYS = 4  # in a line; each is a search of its own
YEARS = range(1970, 2100)

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"
_FIELDS = {  # as cronsim calls them
    "second": (0, 59),
    "minute": (0, 59),
    "hour": (0, 23),
    "day-of-month": (1, 31),
    "month": (1, 12),
    "day-of-week": (0, 7),
}
_A_DAY = timedelta(days=1)
_LONGEST_REPEAT = 3 * 3600  # seconds that clocks go back by
_END_OF_DAY = time.max.replace(fold=1)  # in some zones it is the last hour of a day that is repeated
_YEAR_TERM = re.compile(r"(?:\*|([0-9]{4})(?:-([0-9]{4}))?)(?:/([1-9][0-9]?))?")
_WORKDAY_TERM = re.compile("(0?[1-9]|[12][0-9]|3[01])w")


class BadSchedule(ValueError):
    """Its arguments are the cause and the cure."""


class _Days(NamedTuple):
    expression: str  # cronsim's six fields, for midnight
    years: tuple[int, ...]
    workday_near: int  # unless 0, only the day from Monday to Friday that is nearest to this one of the month


class _Pattern(NamedTuple):
    """One of the ways in which a line can match. Rare days are found without going through their times."""

    days: _Days
    times: str  # cronsim's six fields, for every day


@lru_cache(maxsize=4096)  # every look at a job asks again
def next_launch(periodic: Periodic, after: float) -> float | None:
    """The first due time that is later than `after`, if the job is enabled and there is one."""
    lines = periodic.lines if periodic.enabled else ()
    found = (next_match(line, zone_named(periodic.time_zone), after) for line in lines)
    return min((at for at in found if at is not None), default=None)


def next_match(line: str, zone: ZoneInfo, after: float) -> float | None:
    found = (next((at for at in _matches(p, zone, after) if at > after), None) for p in _patterns(line))
    return min((at for at in found if at is not None), default=None)


@cache
def zone_named(name: str) -> ZoneInfo:
    """From the tzdata package, so that all servers agree whatever their hosts have."""
    known = files("tzdata").joinpath("zones").read_text().split()
    if (name := name or "UTC") not in known:
        cure = did_you_mean(name, known) or 'use a name such as "Europe/Berlin" or "UTC"'
        raise BadSchedule(f"{quoted(name)} is not a time zone", cure)
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as data:
        return ZoneInfo.from_file(data, name)


def _matches(pattern: _Pattern, zone: ZoneInfo, after: float) -> Iterator[float]:
    """A line for every hour follows the clock through its changes. Any other has each time of day once."""
    clock = zone if pattern.times.split()[2] == "*" else None
    start = datetime.fromtimestamp(after if clock else _past_repeats(after, zone), zone).replace(tzinfo=clock)
    day = _first_day(pattern.days, start.date())
    while day:
        if day > start.date():
            start = datetime.combine(day - _A_DAY, _END_OF_DAY, clock)
        for found in CronSim(pattern.times, start):
            if found.date() > day:
                break
            yield found.timestamp() if clock else _first_reached(found, zone)
        day = _first_day(pattern.days, day + _A_DAY)


@lru_cache(maxsize=16384)
def _first_day(days: _Days, earliest: date) -> date | None:
    """Months that are as long and begin on the same weekday match alike, so few are gone through."""
    line = CronSim(days.expression, datetime.min)
    barren: set[tuple[int, int]] = set()
    for year, month in product(days.years[bisect_left(days.years, earliest.year) :], sorted(line.months)):
        if (year, month) < (earliest.year, earliest.month) or (shape := monthrange(year, month)) in barren:
            continue
        dates = (date(year, month, number) for number in _candidates(days, *shape))
        if not (matching := [day for day in dates if days.workday_near or line.match_day(day)]):
            barren.add(shape)
        elif matching[-1] >= earliest:
            return matching[bisect_left(matching, earliest)]
    return None


def _candidates(days: _Days, first_weekday: int, length: int) -> Sequence[int]:
    """Of the days of a month."""
    numbers, target = range(1, length + 1), days.workday_near
    if not target:
        return numbers
    workdays = (number for number in numbers if (first_weekday + number - 1) % 7 < 5)
    return [min(workdays, key=lambda number: abs(number - target))] if target in numbers else []


def _past_repeats(at: float, zone: ZoneInfo) -> float:
    """If the zone's clocks are showing times for the second time, the last second for which they will."""
    if not datetime.fromtimestamp(at, zone).fold:
        return at
    ahead = range(int(at), int(at) + _LONGEST_REPEAT)
    return ahead[bisect_left(ahead, True, key=lambda then: not datetime.fromtimestamp(then, zone).fold) - 1]


def _first_reached(wall: datetime, zone: ZoneInfo) -> float:
    """When the zone's clocks first show this time, or jump over it."""
    first, second = (int(wall.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    around_jump = range(min(first, second), first + 1)

    def shown(at: int) -> datetime:
        return datetime.fromtimestamp(at, zone).replace(tzinfo=None)

    return float(around_jump[bisect_left(around_jump, wall, key=shown)])


@lru_cache(maxsize=4096)
def _patterns(line: str) -> tuple[_Pattern, ...]:
    """If a line limits both the day of the month and the day of the week, either will do."""
    second, minute, hour, day, month, weekday, year = _fields_of(line)
    month = _numbered(month, _MONTHS, 1)
    weekday = re.sub(r"(?<=[1-6])-0\b", "-7", _numbered(weekday, _WEEKDAYS, 0))  # sat-sun
    workdays = {int(found[1]) for term in day.split(",") if (found := _WORKDAY_TERM.fullmatch(term))}
    plain_days = ",".join(term for term in day.split(",") if not _WORKDAY_TERM.fullmatch(term))
    if len(workdays) > MAX_WORKDAYS:
        raise BadSchedule(f"it has more than {MAX_WORKDAYS} days with W", "split it into several crons")
    ways = [(str(near), "*", near) for near in workdays]
    if weekday != "*":
        ways.append(("*", weekday, 0))
    if plain_days and (day != "*" or weekday == "*"):
        ways.append((plain_days, "*", 0))
    years, times = _years_of(year), _checked(second, minute, hour, "*", "*", "*")
    return tuple(
        _Pattern(_Days(_checked("0", "0", "0", days, month, weekdays), years, near), times)
        for days, weekdays, near in ways
    )


def _fields_of(line: str) -> list[str]:
    if len(line) > MAX_LINE:
        raise BadSchedule(f"it is longer than {MAX_LINE} characters", "split it into several crons")
    text = line.strip().lower()
    if text.startswith("@") and text not in _SHORTHANDS:
        raise BadSchedule("there is no such shorthand", f"use one of {', '.join(_SHORTHANDS)}")
    fields = _SHORTHANDS.get(text, text).replace("?", "*").split()
    if not 5 <= len(fields) <= 7:
        cure = "write [SECOND] MINUTE HOUR DAY MONTH WEEKDAY [YEAR], where SECOND needs YEAR"
        raise BadSchedule(f"it needs 5 to 7 fields, and has {len(fields)}", cure)
    return fields if len(fields) == 7 else ["0", *fields, "*"][:7]


def _numbered(field: str, names: str, first: int) -> str:
    for number, name in enumerate(names.split(), first):
        field = re.sub(rf"\b(?:{name}|{name[:3]})(?=l?\b)", str(number), field)
    return field


def _checked(*fields: str) -> str:
    expression = " ".join(fields)
    for (name, (least, most)), field in zip(_FIELDS.items(), fields, strict=True):
        if any(int(step) > most for step in re.findall("/([0-9]+)", field)):
            raise BadSchedule(f"its {name} has a step above {most}", "step in the next larger field")
        try:
            CronSim(" ".join(field if other == name else "*" for other in _FIELDS), datetime.min)
        except (CronSimError, AssertionError):
            cure = f"use numbers from {least} to {most}, rising ranges, lists, steps or *"
            raise BadSchedule(f"{quoted(field)} is not a valid {name}", cure) from None
    try:
        CronSim(expression, datetime.min)
    except CronSimError:
        raise BadSchedule("none of its months has such a day", "write L for the last day") from None
    return expression


def _years_of(field: str) -> tuple[int, ...]:
    years: set[int] = set()
    for term in field.split(","):
        found = _YEAR_TERM.fullmatch(term)
        first, last, step = found.groups() if found else ("0", "0", None)
        ends = int(first or YEARS[0]), int(last or (first if first and not step else YEARS[-1]))
        if not YEARS[0] <= ends[0] <= ends[1] <= YEARS[-1]:
            cure = f"use years from {YEARS[0]} to {YEARS[-1]}, or *; for seconds, write seven fields"
            raise BadSchedule(f"{quoted(field)} is not a valid year", cure)
        years.update(range(ends[0], ends[1] + 1, int(step or 1)))
    return tuple(sorted(years))
