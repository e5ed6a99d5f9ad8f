"""The results, as a Markdown table."""

from collections.abc import Iterator
from statistics import median

from benchmarks.race import Results

HEADER = "| Workload | Figure | roust | Nomad | Nomad / roust |\n|---|---|--:|--:|--:|"


def rows(workload: str, results: Results) -> Iterator[str]:
    for figure, runs in results.items():
        ours, theirs = runs["roust"], runs["nomad"]
        ratio = _number(median(theirs) / median(ours)) if median(ours) else "-"
        yield f"| `{workload}` | {figure} | {_spread(ours)} | {_spread(theirs)} | {ratio} |"


def _spread(runs: list[float]) -> str:
    middle = _number(median(runs))
    return f"{middle} ({_number(min(runs))} to {_number(max(runs))})" if len(runs) > 1 else middle


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
