"""Prints the nanoseconds that all calls of `handle` and of `slow` took, by its own clock."""
import asyncio
import contextlib
import time

took = {"handle": 0, "slow": 0}


@contextlib.contextmanager
def timing(name):
    start = time.monotonic_ns()
    yield
    took[name] += time.monotonic_ns() - start


async def quick():
    await asyncio.sleep(0)


async def slow():
    with timing("slow"):
        await asyncio.sleep(0.1)


async def handle():
    with timing("handle"):
        await quick()
        await slow()


async def main():
    for _ in range(2):
        await asyncio.gather(*(handle() for _ in range(20)))


asyncio.run(main())
print(*took.values())
