"""The real `roust` program, run in a pipe or on a terminal, in a folder and a home of the test's own."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROUST = str(Path(sys.executable).with_name("roust"))
EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENCE = 30

_NOT_INHERITED = ("NO_COLOR", "FORCE_COLOR", "ROUST_", "NOMAD_")


class Roust:
    def __init__(self, home, folder):
        self.home, self.folder = home, folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        self.env = inherited | {"ROUST_HOME": str(home), "TERM": "xterm", "COLUMNS": "160"}

    def __call__(self, *args, code=0, env=None, stdin="", program=(ROUST,), patience=PATIENCE):
        result = subprocess.run(
            [*program, *map(str, args)],
            cwd=self.folder,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=patience,
        )
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def token(self, *grants):
        """The environment in which it uses a new token."""
        return {"ROUST_TOKEN": self("token", "create", "--allow", *grants).stdout}

    def refuses(self, *args, **options):
        """The one line that it complains with."""
        result = self(*args, code=1, **options)
        assert result.stdout == ""
        (line,) = result.stderr.splitlines()
        assert line.startswith("Error: ")
        return line

    @contextmanager
    def start(self, *args, terminal=False, program=ROUST):
        reader, writer = pty.openpty() if terminal else os.pipe()
        with subprocess.Popen(
            [program, *map(str, args)],
            cwd=self.folder,
            env=self.env,
            stdin=writer if terminal else subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            # A shell that runs the tests in the background has them ignore Ctrl-C, and that is inherited.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            os.close(writer)
            try:
                yield Running(process, reader)
            finally:
                process.kill()
                os.close(reader)

    def job_file(self, name="web", script="exec sleep 600", *, type="service", count=1, memory=32, group=""):
        """A service's allocs are healthy at once, and a failure is final unless `group` says otherwise."""
        path = self.folder / "job.nomad.hcl"
        paces = 'update { min_healthy_time = "0s" }\nmigrate { min_healthy_time = "0s" }'
        path.write_text(f"""
            job {json.dumps(name)} {{
              type = "{type}"
              {paces if type == "service" else ""}
              group "app" {{
                count = {count}
                restart {{ attempts = 0 }}
                {group}
                task "main" {{
                  driver = "raw_exec"
                  config {{
                    command = "/bin/sh"
                    args = ["-c", {json.dumps(script)}]
                  }}
                  resources {{
                    cpu = 10
                    memory = {memory}
                  }}
                }}
              }}
            }}""")
        return path

    def run_job(self, *args, **options):
        return self("job", "run", self.job_file(*args, **options))


class Running:
    """Standard output and standard error arrive together."""

    def __init__(self, process, reader):
        self.process, self._reader, self._received = process, reader, b""

    @property
    def output(self):
        return self._received.decode(errors="replace")

    def expect(self, text):
        while text not in self.output:
            assert self._read(), f"it ended without {text!r}:\n{self.output}"

    def type(self, text):
        os.write(self._reader, text.encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE)

    def _read(self):
        assert select.select([self._reader], [], [], PATIENCE)[0], f"it fell silent:\n{self.output}"
        data = b""
        with suppress(OSError):  # how a terminal reports its end
            data = os.read(self._reader, 65536)
        self._received += data
        return data


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def until_exists(path):
    """A shell command that lasts until the test creates the file."""
    return f"until [ -e {path} ]; do sleep 0.02; done"
