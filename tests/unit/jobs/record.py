"""Records Nomad's answers beside the job files here: `python -m tests.unit.jobs.record`.

It needs `nomad` on PATH, and in NOMAD_ADDR a throwaway server with no clients, where it registers the jobs.
"""

import json
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
PRINTED = sorted(HERE.glob("printed/*.nomad.hcl"))
SERVED = sorted(HERE.glob("served/*.nomad.hcl"))


def answers_of(file):
    return file.with_name(file.name.replace(".nomad.hcl", ".json"))


def nomad(*arguments, body=None):
    sent = json.dumps(body).encode() if body else b""
    return json.loads(
        subprocess.run(["nomad", *arguments], input=sent, stdout=subprocess.PIPE, check=True).stdout
    )


def served(file):
    printed = nomad("job", "run", "-output", file)
    nomad("operator", "api", "-X", "PUT", "/v1/jobs", body=printed)
    request = {"JobHCL": file.read_text(), "Canonicalize": True}
    return {
        "parse": nomad("operator", "api", "-X", "PUT", "/v1/jobs/parse", body=request),
        "get": nomad("operator", "api", "-X", "GET", f"/v1/job/{printed['Job']['ID']}"),
        "inspect": nomad("job", "inspect", printed["Job"]["ID"])["Job"],
    }


if __name__ == "__main__":
    for file in PRINTED:
        answers_of(file).write_text(json.dumps(nomad("job", "run", "-output", file)) + "\n")
    for file in SERVED:
        answers_of(file).write_text(json.dumps(served(file)) + "\n")
