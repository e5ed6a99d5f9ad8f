"""`roust doctor`"""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from roust_cli.doctor.evidence import gather_evidence
from roust_cli.doctor.examination import Report, examine
from roust_cli.doctor.findings import problem
from roust_cli.json_output import print_json
from roust_cli.parsing import Command, json_option
from roust_cli.tables import show, table
from roust_protocol.errors import Denied, Unreachable
from roust_protocol.reasons import counted


@click.command("doctor", cls=Command)
@json_option
async def command(as_json: bool) -> int:
    """Check the cluster, and say how to cure what is wrong. Exits with 1 if it finds a problem.

    $ roust doctor
    """
    try:
        report = examine(await gather_evidence())
    except (Denied, Unreachable) as error:
        cause, _, cure = str(error).partition("; ")
        report = {"connection": [problem(cause, cure)]}
    tally = Counter(finding.severity for findings in report.values() for finding in findings)
    if as_json:
        print_json([{"check": check, **finding._asdict()} for check in report for finding in report[check]])
    else:
        skipped = f", {tally['skipped']} skipped" if tally["skipped"] else ""
        summary = f"{counted(tally['problem'], 'problem')}, {counted(tally['warning'], 'warning')}{skipped}."
        show(table(("Check", "Status", "Finding"), _rows(report)), summary)
    return int(bool(tally["problem"]))


def _rows(report: Report) -> Iterator[Sequence[str]]:
    for check, findings in report.items():
        for finding in findings:
            yield check, finding.severity, finding.text
            if finding.cure:
                yield " ", " ", f"cure: {finding.cure}"
