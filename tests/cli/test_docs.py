import re
import sys

from tests.cli.program import EXAMPLES

DOCS = EXAMPLES.parent / "docs"


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_python_example_runs(roust):
    assert roust("-c", first_block("python.md", "python"), program=(sys.executable,)).stdout == "hello\n"


def test_the_job_file_example_is_valid(offline):
    assert "valid" in offline("job", "validate", "-", stdin=first_block("job-files.md", "hcl")).stdout
