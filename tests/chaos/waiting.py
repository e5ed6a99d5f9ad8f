"""True time, and waiting for a condition."""

import asyncio
import time


class Stuck(Exception):
    """The cluster did not get to where it should have."""


def now():
    """Every container shares this clock, and no fault touches it."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


async def until_none(obstacles, within, every=0.1):
    """Wait until `await obstacles()` lists nothing."""
    deadline = now() + within
    while found := await obstacles():
        if now() > deadline:
            raise Stuck(f"after {within:g}s, {'; '.join(found)}")
        await asyncio.sleep(every)
