"""Reading docs/operations.md, and doing what it says."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/operations.md").read_text()

_MACHINE = re.compile(r"(?:server|node)-\d|workstation")
_TOKEN = r"\S{200,}"


class Example(NamedTuple):
    language: str
    heading: str  # its first line, which says where it goes
    text: str

    @property
    def machines(self):
        return _MACHINE.findall(self.heading)


def section(title):
    return re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE)[1]


def examples(title):
    return [
        Example(*found) for found in re.findall(r"```(\w+)\n(# .*?\n)?(.*?)```", section(title), re.DOTALL)
    ]


class Reader:
    """Knows only the page, and the tokens that commands have printed."""

    def __init__(self, machines):
        self._machines = machines
        self._tokens = {}

    def follow(self, title):
        for example in examples(title):
            assert example.machines, f"this example does not say where it goes: {example}"
            for name in example.machines:
                self.do(example, name)

    def do(self, example, name):
        machine = self._machines[name]
        if example.language == "hcl":
            text = re.sub(r"[A-Z]+_TOKEN", lambda found: self._tokens[found[0]], example.text)
            machine.run(f"cat >> {shlex.quote(example.heading.split()[-1])}", stdin=text)
            return
        for command in example.text.splitlines():
            typed = self._tokens["own"] if command == "roust login" else ""
            self._note_tokens(command, machine.run(command, stdin=typed))

    def _note_tokens(self, command, printed):
        tokens = re.findall(_TOKEN, printed)
        if command.startswith("roust cluster init"):
            self._tokens["SERVER_TOKEN"], self._tokens["NODE_TOKEN"] = tokens
        elif command.startswith("roust token create"):
            (self._tokens["SERVER_TOKEN" if "--join server" in command else "own"],) = tokens
