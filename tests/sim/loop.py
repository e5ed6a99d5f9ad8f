"""An event loop on virtual time, whose tasks belong to processes that can be frozen and killed."""

import asyncio
import contextvars
from collections import deque
from heapq import heappop, heappush
from itertools import count

_OWNER = contextvars.ContextVar("owner", default=None)
EPOCH = 1_800_000_000.0


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self.failures = []
        self._timers = []
        self._serials = count()
        self.set_exception_handler(lambda _, context: self.failures.append(AssertionError(context)))
        self.set_task_factory(self._owned_task)

    def time(self):
        return self.now

    def call_at(self, when, callback, *args, context=None):
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        heappush(self._timers, (when, next(self._serials), handle))
        return handle

    def outside(self, delay, callback, *args):
        """Schedule something that belongs to no process."""
        self.call_at(self.now + delay, callback, *args, context=contextvars.Context())

    def run(self, until, done=lambda: False):
        """Returns whether `done` came true. It is asked whenever the loop has nothing to do at once."""
        asyncio._set_running_loop(self)
        try:
            while True:
                self._run_ready()
                if self.failures:
                    raise self.failures.pop(0)
                if done():
                    return True
                while self._timers and self._timers[0][2].cancelled():
                    heappop(self._timers)
                if not self._timers or self._timers[0][0] > until:
                    self.now = max(self.now, until)
                    return False
                when, _, handle = heappop(self._timers)
                # A real clock moves between two readings, so a timer is never a rounding error early.
                self.now = max(self.now, when) + 1e-6
                self._ready.append(handle)
        finally:
            asyncio._set_running_loop(None)

    def _run_ready(self):
        ready = self._ready
        while ready:
            handle = ready.popleft()
            owner = handle._context.get(_OWNER)
            if owner and owner.frozen:
                owner.backlog.append(handle)
            elif not handle.cancelled():
                handle._run()

    def _timer_handle_cancelled(self, handle):
        pass

    @staticmethod
    def _owned_task(loop, coroutine, **options):
        task = asyncio.Task(coroutine, loop=loop, **options)
        if owner := _OWNER.get():
            owner.tasks.append(task)
        return task


class Process:
    """One life of one program. Once it is dead, its ports ignore it while its tasks unwind."""

    def __init__(self, loop, name, skew=0.0):
        self.loop = loop
        self.name = name
        self.alive = True
        self.frozen = False
        self.tasks = []
        self.backlog = deque()
        self.trap = None  # (step, how many to let pass, what to do)
        self._skew = skew
        self._context = contextvars.Context()
        self._context.run(_OWNER.set, self)

    def clock(self):
        return EPOCH + self._skew + self.loop.now

    def spawn(self, coroutine):
        task = self._context.copy().run(self.loop.create_task, coroutine)
        task.add_done_callback(self._note_crash)
        return task

    def later(self, delay, callback, *args):
        """It waits while the process is frozen, and is dropped once the process is dead."""
        self.loop.call_at(self.loop.now + delay, self._if_alive, callback, args, context=self._context)

    def reach(self, step):
        """Ports call this at each step of the path. Returns whether the process is still alive."""
        if self.trap and self.trap[0] == step:
            _, passes, action = self.trap
            self.trap = (step, passes - 1, action) if passes else None
            if not passes:
                action()
        return self.alive

    def freeze(self):
        self.frozen = self.alive

    def thaw(self):
        self.frozen = False
        self.loop._ready.extend(self.backlog)
        self.backlog.clear()

    def kill(self):
        self.alive = False
        self.thaw()
        for task in self.tasks:
            task.cancel()

    def _if_alive(self, callback, args):
        if self.alive:
            callback(*args)

    def _note_crash(self, task):
        if not task.cancelled() and task.exception():
            self.loop.failures.append(task.exception())
