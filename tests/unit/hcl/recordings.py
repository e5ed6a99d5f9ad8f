"""Cases whose answers were recorded from Nomad. To record them again, with NOMAD_BIN set or nomad on PATH:

    python -m tests.unit.hcl.recordings [--new]

A case is an expression, then `=> ` and its value as JSON, or `refused`. Before the expression may come
top-level blocks, ended by `---`, and before those `$ ` with environment variables and flags. In blocks.txt,
the inside of a job takes the expression's place. A line `roust: ` gives an answer that differs on purpose.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

FOLDER = Path(__file__).with_name("recorded")
REFUSED = "refused"
_CASE = re.compile(r"\n*(.+?)\n=>[ ]?([^\n]*)\n(?:roust: ([^\n]*)\n)?", re.DOTALL)
_PARTS = re.compile(r"(?:\$ ([^\n]*)\n)?(?:(.*?)\n---\n)?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Case:
    subject: str
    written: str
    nomad: str
    roust: str

    def __str__(self):
        return f"{self.written}\n=> {self.nomad}\n" + f"roust: {self.roust}\n" * bool(self.roust)

    @property
    def text(self):
        _, top, rest = _PARTS.fullmatch(self.written).groups("")
        if self.subject == "blocks":
            return f'{top}\njob "j" {{\n{rest}\n}}\n'
        return f'{top}\nlocals {{\nx = {rest}\n}}\njob "j" {{\nmeta {{ x = jsonencode(local.x) }}\n}}\n'

    @property
    def flags(self):
        return [word for word in self._words if word.startswith("-")]

    @property
    def environ(self):
        return dict(word.split("=", 1) for word in self._words if not word.startswith("-"))

    @property
    def _words(self):
        return shlex.split(_PARTS.fullmatch(self.written)[1] or "")

    def answer_in(self, output):
        if self.subject == "blocks":
            return json.dumps(_without_blanks(output["Job"]["TaskGroups"]), sort_keys=True)
        return output["Job"]["Meta"]["x"]


def cases_in(path):
    return [Case(path.stem, *found) for found in _CASE.findall(path.read_text(encoding="utf-8"))]


def ask_nomad(case):
    command = [os.environ.get("NOMAD_BIN", "nomad"), "job", "run", "-output", *case.flags, "-"]
    environ = {"PATH": os.environ["PATH"], "CHECKPOINT_DISABLE": "1", **case.environ}
    run = subprocess.run(command, input=case.text.encode(), capture_output=True, cwd=FOLDER, env=environ)
    return REFUSED if run.returncode else case.answer_in(json.loads(run.stdout))


def _without_blanks(value):
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.txt")):
        cases = [
            case if case.nomad and "--new" in sys.argv else replace(case, nomad=ask_nomad(case))
            for case in cases_in(path)
        ]
        path.write_text("\n".join(map(str, cases)), encoding="utf-8")
