"""`python -m benchmarks.scale [--nodes 10000]` fills a dev cluster on loopback, and prints its figures."""

import argparse
import asyncio
import sys

from benchmarks.scale.fleet import fleet_of
from benchmarks.scale.trials import TRIALS, Figure, cost_per_placement, fill

_PATIENCE = 20 * 60
_MOST_DEARER = 2


async def measure(nodes: int) -> list[Figure]:
    async with fleet_of(nodes // 10) as small:
        await fill(small)
        baseline = _shown(await cost_per_placement(small))
    async with fleet_of(nodes) as fleet:
        figures = _shown(await fill(fleet))
        costs = _shown(await cost_per_placement(fleet))
        figures += _shown(
            [
                Figure(f"{cost.name}, against a tenth the size", cost.value / base.value, "x", _MOST_DEARER)
                for cost, base in zip(costs, baseline, strict=True)
            ]
        )
        for trial in TRIALS:
            figures += _shown(await trial(fleet))
    return figures


def _shown(figures: list[Figure]) -> list[Figure]:
    print(*figures, sep="\n", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
    parser.add_argument("--nodes", type=int, default=10_000, help="each gets 50 allocs")
    nodes = parser.parse_args().nodes
    if nodes % 1000 or not 0 < nodes <= 50_000:
        parser.error("--nodes must be a multiple of 1,000, up to 50,000")
    print("| Figure | Measured | At most |\n|---|--:|--:|", flush=True)
    figures = asyncio.run(asyncio.wait_for(measure(nodes), _PATIENCE))
    if missed := [figure.name for figure in figures if figure.is_missed]:
        sys.exit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
