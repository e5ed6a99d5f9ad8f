"""`python -m benchmarks [--repeat 3] [WORKLOAD ...]` races roust against Nomad. It needs root."""

import argparse
import sys
import traceback

from benchmarks import table
from benchmarks.clusters.isolation import isolate
from benchmarks.race import NotYet, race
from benchmarks.workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--repeat", type=int, default=3, help="fresh clusters for each workload and product")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    isolate()

    print(table.HEADER, flush=True)
    not_yet, failed = [], []
    for name in options.workloads or WORKLOADS:
        try:
            print(*table.rows(name, race(WORKLOADS[name], options.repeat)), sep="\n", flush=True)
        except NotYet as reason:
            not_yet.append(f"- `{name}`: {reason}")
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if not_yet:
        print("\nroust cannot run these yet:\n", *not_yet, sep="\n")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
