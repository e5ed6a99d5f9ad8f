"""A container's first process: the machine's service manager, and the hand that faults are dealt with.

No fault stops it, so the machine keeps its address, its disk and its firewall across a power cut.
"""

import contextlib
import errno
import json
import os
import select
import signal
import socketserver
import subprocess
import threading
import time
from itertools import count
from pathlib import Path

SHARED, DATA, CLOCK = Path("/shared"), Path("/data"), Path("/run/clock")
RESTART_DELAY = 0.5
MARKS = {"scheduler": b"roust_server.daemon", "keeper": b"roust_agent.keeper", "bus": b"nats-server"}


def record(event, **facts):
    line = json.dumps({"event": event, "at": time.clock_gettime(time.CLOCK_BOOTTIME)} | facts)
    with open(SHARED / "events.jsonl", "a") as events:
        events.write(line + "\n")


def processes():
    """Command lines by id, of all in this container but ourselves. A zombie has none."""
    found = {}
    for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1, os.getpid()}:
        with contextlib.suppress(OSError):
            if words := Path(f"/proc/{pid}/cmdline").read_bytes():
                found[pid] = words.split(b"\0")
    return found


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Controls:
    """Each public method is a command that the test can give."""

    def __init__(self):
        self._daemon = self._minder = None
        self._unwanted = threading.Event()
        self._frozen = set()

    def run(self, command, env):
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, umask=0o022)
        return done.returncode, done.stdout, done.stderr

    def start(self, command, fake_clock):
        env = dict(os.environ)
        if fake_clock:
            env |= {
                "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
                "FAKETIME_TIMESTAMP_FILE": str(CLOCK),
                "FAKETIME_CACHE_DURATION": "1",
                "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                "FAKETIME_DISABLE_SHM": "1",
                "NO_FAKE_STAT": "1",
            }
        self._unwanted.clear()
        self._launch(command, env)
        self._minder = threading.Thread(target=self._mind, args=(command, env), daemon=True)
        self._minder.start()

    def _launch(self, command, env):
        with open(SHARED / "daemon.log", "a") as log:
            self._daemon = subprocess.Popen(
                command, env=env, stdout=log, stderr=log, start_new_session=True, umask=0o022
            )

    def _mind(self, command, env):
        while True:
            code = self._daemon.wait()
            if self._unwanted.is_set():
                return
            record("exit", code=code)
            if self._unwanted.wait(RESTART_DELAY):
                return
            self._launch(command, env)

    def stop(self, name):
        """Signal the daemon, and return once it has exited."""
        self._unwanted.set()
        signalled = None
        while self._minder.is_alive():
            if signalled is not self._daemon:  # it may have been restarted in this instant
                signalled = self._daemon
                signalled.send_signal(signal.Signals[name])
            self._minder.join(0.05)

    def kill(self, part):
        send(pids := self._find(part), signal.SIGKILL)
        return len(pids)

    def freeze(self, part):
        while pids := self._find(part) - self._frozen:  # again, for those that were forked meanwhile
            send(pids, signal.SIGSTOP)
            self._frozen |= pids
        return len(self._frozen)

    def thaw(self):
        send(self._frozen, signal.SIGCONT)
        self._frozen = set()

    def cut_power(self):
        self._unwanted.set()
        self.freeze("machine")  # so that none outlives another, and sees it go
        while self.kill("machine") or self._minder.is_alive():
            time.sleep(0.005)
        self._frozen = set()

    def _find(self, part):
        if part == "machine":
            return set(processes())
        if part == "daemon":
            return {self._daemon.pid} & set(processes())
        return {pid for pid, words in processes().items() if MARKS[part] in map(os.path.basename, words)}

    def firewall(self, rules):
        subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True, capture_output=True)

    def fill_disk(self):
        with open(DATA / "ballast", "ab", buffering=0) as ballast:
            size, step = ballast.tell(), 2**26
            while step >= 4096:
                try:
                    os.posix_fallocate(ballast.fileno(), size, step)
                    size += step
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 2

    def free_disk(self):
        (DATA / "ballast").unlink()

    def set_clock(self, offset):
        CLOCK.with_suffix(".new").write_text(f"{offset:+d}\n")
        CLOCK.with_suffix(".new").replace(CLOCK)

    def logs(self):
        """Those that the daemons keep in their data folder."""
        paths = (path for path in DATA.rglob("*.log") if "alloc" not in path.parts)
        return {str(path.relative_to(DATA)): path.read_text(errors="replace") for path in paths}


class Command(socketserver.StreamRequestHandler):
    controls = Controls()

    def handle(self):
        name, arguments = json.loads(self.rfile.readline())
        try:
            answer = {"value": getattr(self.controls, name)(*arguments)}
        except Exception as error:
            answer = {"error": f"{error!r} {getattr(error, 'stderr', '')}"}
        self.wfile.write(json.dumps(answer).encode())


class Witness(socketserver.StreamRequestHandler):
    """A task holds a connection for as long as it lives, so its end is seen however it comes."""

    serials, lock, living = count(), threading.Lock(), {}

    def handle(self):
        if not (hello := self.rfile.readline()):
            return
        with self.lock:
            self._bury_the_dead()  # so that on one machine, ends and starts are in their true order
            serial = next(self.serials)
            record("started", run=serial, **json.loads(hello))
            self.living[serial] = self.connection
        for line in self.rfile:
            record(run=serial, **json.loads(line))
        with self.lock:
            if self.living.pop(serial, None):
                record("ended", run=serial)

    def _bury_the_dead(self):
        for serial, connection in list(self.living.items()):
            poll = select.poll()
            poll.register(connection, select.POLLHUP)
            if poll.poll(0):
                del self.living[serial]
                record("ended", run=serial)


class Listener(socketserver.ThreadingUnixStreamServer):
    request_queue_size = 128


def main():
    if os.getpid() != 1:
        raise SystemExit("this signals every process that it can see, so it runs only as a container's init")
    if child := os.fork():  # orphans are collected apart, or subprocess would lose its exit codes
        while os.wait()[0] != child:
            pass
        return
    os.umask(0)  # the test need not be root
    Command.controls.set_clock(0)
    threading.Thread(target=Listener("/run/witness.sock", Witness).serve_forever, daemon=True).start()
    Listener(str(SHARED / "control.sock"), Command).serve_forever()


if __name__ == "__main__":
    main()
