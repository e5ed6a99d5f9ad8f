import inspect
import re
import sys

from roust import Client
from tests.cli.program import EXAMPLES

DOCS = EXAMPLES.parent / "docs"
PYTHON_PAGE = (DOCS / "python.md").read_text()
PYTHON_EXAMPLES = re.findall(r"```python\n(.*?)```\n(?:```text\n(.*?)```)?", PYTHON_PAGE, re.DOTALL)


def test_every_python_example_prints_what_the_page_says(roust):
    assert len(PYTHON_EXAMPLES) > 3
    for code, promised in PYTHON_EXAMPLES:
        result = roust("-W", "error", "-c", code, program=(sys.executable,))
        assert re.fullmatch(re.escape(promised).replace(r"\.\.\.", ".*"), result.stdout), result.stdout
        assert result.stderr == ""


def test_the_python_examples_are_typed_and_a_wrong_call_is_caught(offline):
    for number, (code, _) in enumerate(PYTHON_EXAMPLES):
        (offline.folder / f"example{number}.py").write_text(code)
    (offline.folder / "wrong.py").write_text(
        "import roust\nwith roust.BlockingClient.connect() as client:\n    client.scale_job('web', '2')\n"
    )
    mypy = (sys.executable, "-m", "mypy")
    printed = offline("--strict", "--cache-dir", "/dev/null", ".", program=mypy, code=1, patience=150).stdout
    (error,) = re.findall(".*: error: .*", printed)
    assert error.startswith('wrong.py:3: error: Argument 2 to "scale_job"')


def test_the_python_page_lists_the_clients_methods():
    table = PYTHON_PAGE.partition("## Methods")[2].strip().partition("\n\n")[0]
    methods = {name for name, _ in inspect.getmembers(Client, inspect.isroutine) if not name.startswith("_")}
    assert set(re.findall(r"`(\w+)`", table)) == methods


def test_the_job_file_example_is_valid(offline):
    example = re.search(r"```hcl\n(.*?)```", (DOCS / "job-files.md").read_text(), re.DOTALL)[1]
    assert "valid" in offline("job", "validate", "-", stdin=example).stdout
