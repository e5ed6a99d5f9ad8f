"""What of nats-server's output goes into the server's log: elections and trouble, without repeats."""

import re
import time

import structlog

log = structlog.get_logger()

_LINE = re.compile(r"\[\d+\] [\d/]+ [\d:.]+ \[(?P<level>\w+)\] ?(?P<text>.*)")
_ACCOUNT = re.compile(r"A[A-Z2-7]{55} > ")
_AT_EVERY_START = ("Handshake First", "Waiting for routing", "not established contact with a meta leader")
_REPEAT_AFTER = 60.0


class BusLog:
    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def take(self, line: str) -> None:
        level, text = found.groups() if (found := _LINE.fullmatch(line)) else ("", line)
        text = _ACCOUNT.sub("", text)
        if level == "INF":
            if "leader" in text:
                log.info("nats-server", says=text)
        elif not any(words in text for words in _AT_EVERY_START) and not (level and self._is_repeat(text)):
            log.warning("nats-server", says=text)

    def _is_repeat(self, text: str) -> bool:
        now, gist = time.monotonic(), re.sub(r"\d+", "", text)[:80]
        self._logged_at = {known: at for known, at in self._logged_at.items() if at > now - _REPEAT_AFTER}
        return self._logged_at.setdefault(gist, now) != now
