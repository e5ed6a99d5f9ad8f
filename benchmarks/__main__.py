"""`python -m benchmarks [--repeat 3] [WORKLOAD ...]` prints a Markdown table."""

import argparse
import asyncio
import statistics

from benchmarks import nomad
from benchmarks.bench import fresh_cluster
from benchmarks.workloads import WORKLOADS, Figures, Workload

_TIMEOUT = 120


async def run_once(workload: Workload) -> Figures:
    async with fresh_cluster(workload.nodes, workload.simulated) as bench, asyncio.timeout(_TIMEOUT):
        return await workload.run(bench)


def show(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--repeat", type=int, default=3, help="fresh clusters for each workload")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")

    print("| Figure | roust, median | Range | Nomad | Nomad / roust |\n|---|--:|--:|--:|--:|")
    for name in options.workloads or WORKLOADS:
        runs = [asyncio.run(run_once(WORKLOADS[name])) for _ in range(options.repeat)]
        for figure in runs[0]:
            values = [run[figure] for run in runs]
            ours, theirs = statistics.median(values), nomad.FIGURES[figure]
            cells = (figure, show(ours), f"{show(min(values))} to {show(max(values))}", show(theirs))
            print(f"| {' | '.join(cells)} | {show(theirs / ours)} |", flush=True)


if __name__ == "__main__":
    main()
