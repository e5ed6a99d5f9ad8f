"""`python -m tests.sim --seeds 5000`"""

import argparse
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from roust_protocol.model.records import Alloc, Evaluation, Node
from tests.sim.run import RARE_PATHS, run_seed


def print_story(sim):
    for at, decision, _ in sim.promises.history:
        print(f"{at:8.3f} {getattr(decision.event, 'command', decision.event)}"[:150])
        for change in decision.changes:
            print(f"{'':12}{brief(change)}")


def brief(change):
    match change:
        case Alloc():
            facts = (
                change.status,
                f"healthy={change.progress.healthy}",
                change.stopped_because,
                change.next[:4],
            )
            return " | ".join(
                map(str, (change.name, change.id[:4], f"v{change.version}", change.node, *facts))
            )
        case Evaluation():
            return f"evaluation of {change.job}: {change.status} {[str(wait) for wait in change.waits]}"
        case Node():
            return f"{change.name} {change.status} eligible={change.eligible} drained_at={change.drained_at}"
    return str(change)


def attempt(seed, story):
    try:
        return run_seed(seed, print_story) if story else run_seed(seed)
    except Exception:
        return f"seed {seed}: {traceback.format_exc(limit=-3)}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sim", description="Run seeded simulations.")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--story", action="store_true", help="print every decision")
    parser.add_argument("--digests", action="store_true", help="print a digest of each run's log")
    options = parser.parse_args()

    rare, decisions, failed = Counter(), 0, 0
    with ProcessPoolExecutor(options.workers) as pool:
        seeds = range(options.first, options.first + options.seeds)
        for result in pool.map(partial(attempt, story=options.story), seeds):
            if isinstance(result, str):
                failed += 1
                print(result, flush=True)
                continue
            rare, decisions = rare + result.rare, decisions + result.decisions
            if options.digests:
                print(result.digest)
    print(f"{decisions} decisions;", ", ".join(f"{path}: {rare[path]}" for path in RARE_PATHS))
    print(f"{options.seeds - failed} passed, {failed} failed")
    never_taken = [path for path in RARE_PATHS if not rare[path] and options.seeds >= 50]
    if never_taken:
        print(f"never taken: {', '.join(never_taken)}")
    return int(bool(failed or never_taken))


if __name__ == "__main__":
    sys.exit(main())
