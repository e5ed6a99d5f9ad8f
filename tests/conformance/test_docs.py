import re
from pathlib import Path

from tests.conformance.differences import Difference

HERE = Path(__file__).parent
MANUAL = HERE.parents[1] / "docs" / "nomad.md"


def test_the_manual_lists_exactly_the_differences_that_are_tested():
    section = MANUAL.read_text().partition("## Deliberate differences")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| \*\*(.+?)\*\* \|", section, re.MULTILINE)
    source = "".join(path.read_text() for path in HERE.glob("*.py"))
    tested = {Difference[name].value for name in re.findall(r"Difference\.(\w+)\(", source)}
    assert sorted(listed) == sorted(tested) == sorted(difference.value for difference in Difference)
