"""YAML, from and to libyaml's events, so that scalars are typed and quoted as in Nomad."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import yaml

from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.syntax import MAX_DEPTH
from roust_protocol.hcl.values import Value, as_map, as_number, as_string

_WORDS: dict[str, Value] = {
    spelling: value
    for words, value in [("y yes on true", True), ("n no off false", False), ("null ~", None)]
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_BASED = re.compile(r"0o[0-7]{1,400}|0x[0-9a-fA-F]{1,300}")
_INFINITE = re.compile(r"[-+]?\.(inf|Inf|INF|nan|NaN|NAN)")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt][\d:.]{5,30}(Z|[-+]\d\d:\d\d)| [\d:.]{5,30})?")
_TAG = "tag:yaml.org,2002:"
_TAGGED = {"bool": bool, "int": Decimal, "float": Decimal, "null": type(None), "timestamp": str}
_EVENT_STEPS = 3


def yamlencode(value: Value, *, budget: Budget) -> str:
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *_events(value, budget)]
    events += yaml.DocumentEndEvent(explicit=True), yaml.StreamEndEvent()
    text = str(yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True))
    return text.removesuffix("...\n") if isinstance(value, str | list | dict) else text


def _events(value: Value, budget: Budget) -> Iterator[yaml.Event]:
    budget.spend(_EVENT_STEPS)
    if isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(item, budget)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key in sorted(value):
            yield from _events(key, budget)
            yield from _events(value[key], budget)
        yield yaml.MappingEndEvent()
    elif isinstance(value, str):
        budget.spend(value.count("\n") + value.count(" "))  # each may start an indented line
        yield yaml.ScalarEvent(None, None, (True, True), value, style="|" if "\n" in value else '"')
    else:
        yield yaml.ScalarEvent(None, None, (True, True), "null" if value is None else as_string(value))


def yamldecode(text: str, *, budget: Budget) -> Value:
    events = yaml.parse(text.encode(), Loader=yaml.CSafeLoader)
    try:
        if not any(isinstance(event, yaml.DocumentStartEvent) for event in events):
            raise ValueError("the text holds no YAML document")
        value = _node(next(events), events, {}, budget, 0)
        if any(isinstance(event, yaml.DocumentStartEvent) for event in events):
            raise ValueError("the text holds more than one YAML document")
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).replace('in "<byte string>",', "at").split())) from None
    return value


def _node(event: Any, events: Iterator[Any], anchors: dict[str, Value], budget: Budget, depth: int) -> Value:
    def members() -> Iterator[tuple[Any, Value]]:
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            yield inner, _node(inner, events, anchors, budget, depth + 1)

    budget.spend(_EVENT_STEPS)
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    value: Value
    if isinstance(event, yaml.AliasEvent):
        if (anchor := str(event.anchor)) not in anchors:
            raise ValueError(f"no finished value has the anchor {quoted(anchor)}")
        return anchors[anchor]
    if isinstance(event, yaml.ScalarEvent):
        value = _scalar(event)
    elif event.tag not in (None, _TAG + "seq", _TAG + "map"):
        raise ValueError(f"the tag {quoted(event.tag)} is not supported")
    elif isinstance(event, yaml.SequenceStartEvent):
        value = [item for _, item in members()]
    else:
        value = {}
        for (key_event, key), (_, item) in zip(pairs := members(), pairs, strict=False):
            if key == "<<" and not getattr(key_event, "style", None):
                budget.weigh(item)
                for merged in reversed(item) if isinstance(item, list) else [item]:
                    value |= as_map(merged)
            else:
                value[as_string(key)] = item
    if event.anchor:
        anchors[event.anchor] = value
    return value


def _scalar(event: yaml.ScalarEvent) -> Value:
    text, tag = event.value, (event.tag or "").removeprefix(_TAG)
    if tag == "binary":
        return base64.b64encode(base64.b64decode(text)).decode()
    if tag == "str" or event.style:
        return text
    value = _plain_scalar(text)
    if tag and type(value) is not _TAGGED.get(tag):
        raise ValueError(f"{quoted(text)} cannot be read with the tag {quoted(tag)}")
    return value


def _plain_scalar(text: str) -> Value:
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if _INFINITE.fullmatch(text):
        raise ValueError(f"{text} is not a finite number")
    if _BASED.fullmatch(text):
        return Decimal(int(text, 0))
    with suppress(ValueError):
        if not _DATE.fullmatch(text):
            return as_number(text)
        moment = datetime.fromisoformat(re.sub(r"(?<![\d.])\d(?!\d)", r"0\g<0>", text))
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        return moment.isoformat(timespec="seconds").replace("+00:00", "Z")
    return text
