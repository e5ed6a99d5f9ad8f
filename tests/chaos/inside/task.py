"""The only task that the chaos tests run. It tells its machine's init what it really did, and when."""

import json
import os
import signal
import socket
import time


def tell(**facts):
    witness.sendall(json.dumps(facts).encode() + b"\n")


def now():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
env = os.environ
with open("/proc/self/stat") as stat:
    born = int(stat.read().rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
witness = socket.socket(socket.AF_UNIX)
witness.connect("/run/witness.sock")
tell(
    born=born,
    alloc=env["NOMAD_ALLOC_ID"],
    job=env["NOMAD_JOB_ID"],
    index=int(env["NOMAD_ALLOC_INDEX"]),
    revision=int(env["REVISION"]),
    cpu=int(env["NOMAD_CPU_LIMIT"]),
    memory=int(env["NOMAD_MEMORY_LIMIT"]),
)

done_at = now() + float(env["WORKS_FOR"])
while (left := done_at - now()) > 0:
    print("working " * 100, flush=True)  # enough to need new blocks of a full disk
    # A wait that a freeze interrupts may return with a signal that is not the one asked for.
    if (got := signal.sigtimedwait([signal.SIGINT], min(left, 1))) and got.si_signo == signal.SIGINT:
        tell(event="told", at=now())
        time.sleep(float(env["STOPS_IN"]))
        os._exit(1)
tell(event="succeeded", at=now())
os._exit(0)
