"""A job file that holds Nomad's job JSON."""

import json
import re
from typing import Any

from roust_protocol.errors import quoted
from roust_protocol.hcl.source import Place, check_length
from roust_protocol.hcl.syntax import MAX_DEPTH, too_deep
from roust_protocol.model.findings import FieldPath
from roust_protocol.nomad_json.keys import Document, json_path

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_LANDMARK = re.compile(rf"({_STRING})(\s*:)?|[][{{}},]")
_OPENING = re.compile(r"\ufeff?(?:\s|(?://|#).*\n)*\{")


def is_json(text: str) -> bool:
    """No HCL file starts with a brace. One that follows a comment is JSON too, though not valid."""
    return bool(_OPENING.match(text))


class JsonFile:
    """Raises SpecError unless it holds one object: the job, or {"Job": the job}."""

    def __init__(self, text: str, filename: str) -> None:
        self._text, self._place = check_length(text, filename).removeprefix("\ufeff"), Place(filename)
        self.document: Document = self._parse()
        self._root: FieldPath = ()
        if wrapper := next((key for key in self.document if key.lower() == "job"), None):
            if others := [key for key, value in self.document.items() if value and key != wrapper]:
                cause = f"{quoted(others[0])} beside the job is not supported"
                raise self._place_of((others[0],)).error(cause, "remove it, or send the file to the HTTP API")
            self.document, self._root = self.document[wrapper], (wrapper,)

    def place_of(self, path: FieldPath) -> Place:
        return self._place_of((*self._root, *json_path(path)))

    def _parse(self) -> Any:
        try:
            document = json.loads(self._text, parse_float=_finite, parse_constant=_finite)
        except json.JSONDecodeError as error:
            cause = f"this is not valid JSON ({error.msg.removesuffix(' at').lower()}, column {error.colno})"
            raise Place(self._place.file, error.lineno).error(cause, "correct it") from None
        except RecursionError:
            raise too_deep(self._place) from None
        except ValueError:
            raise self._place.error("holds a number that is too large, or is none", "correct it") from None
        self._lines = self._find_lines()
        return document

    def _find_lines(self) -> dict[FieldPath, int]:
        """Of each key, in lower case, and each object in a list. Python's parser keeps no positions."""
        lines: dict[FieldPath, int] = {}
        path: list[str | int] = []
        keys: list[set[str]] = []  # those that each open object has so far
        line, counted = 1, 0
        for found in _LANDMARK.finditer(self._text):
            line, counted = line + self._text.count("\n", counted, found.start()), found.start()
            if found[2]:
                key = json.loads(found[1])
                if key in keys[-1]:
                    raise Place(self._place.file, line).error(f"{quoted(key)} is set twice", "keep one")
                keys[-1].add(key)
                path[-1] = key.lower()
                lines[tuple(path)] = line
            elif found[0] in "{[":
                lines.setdefault(tuple(path), line)
                path.append(0 if found[0] == "[" else "")
                keys.append(set())
                if len(path) > MAX_DEPTH:
                    raise too_deep(Place(self._place.file, line))
            elif found[0] in "}]":
                del path[-1], keys[-1]
            elif found[0] == "," and isinstance(path[-1], int):
                path[-1] += 1
        return lines

    def _place_of(self, keys: FieldPath) -> Place:
        path = tuple(step.lower() if isinstance(step, str) else step for step in keys)
        while path not in self._lines:
            path = path[:-1]
        return Place(self._place.file, self._lines[path])


def _finite(text: str) -> float:
    if not abs(number := float(text)) < 1e308:
        raise ValueError(text)
    return number
