"""Six requests of many are slow in lookup. Prints the nanoseconds of each long call of handle."""
import time


def lookup(steps):
    while steps:
        steps -= 1


def handle(steps):
    lookup(steps)


for i in range(120_000):
    start = time.monotonic_ns()
    handle(300_000 if i % 20_000 == 15_000 else 1)
    took = time.monotonic_ns() - start
    if took >= 250_000:
        print("handle", took)
