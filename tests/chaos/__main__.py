"""One seeded run. docs/chaos.md is the manual."""

from dataclasses import replace

from tests.chaos import timers
from tests.chaos.faults import KINDS
from tests.chaos.launch import launch, parser
from tests.chaos.nemesis import plan
from tests.chaos.run import run

arguments = parser("tests.chaos", "Deal faults to a cluster in containers, and check its promises.")
arguments.add_argument("--seed", type=int, default=1)
arguments.add_argument("--faults", type=int, default=20)
arguments.add_argument("--default-timers", action="store_true", help="do not scale the daemons' timers down")
arguments.add_argument("--only", nargs="+", choices=KINDS, metavar="KIND", help=f"of {', '.join(KINDS)}")
arguments.add_argument("--lasts", type=float, metavar="SECONDS", help="hold every fault for this long")
options = arguments.parse_args()

timings = timers.DEFAULT if options.default_timers else timers.SCALED
steps = plan(options.seed, options.faults, timings, options.only)
if options.lasts is not None:
    steps = [replace(step, lasts=options.lasts) for step in steps]
launch("tests.chaos", options, lambda tarball, folder: run(tarball, folder, options.seed, steps, timings))
