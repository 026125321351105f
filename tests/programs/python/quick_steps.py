# A generator makes many quick steps and one slow one, and its consumer pauses once too.
import time


def steps():
    for i in range(200_000):
        if i == 150_001:
            time.sleep(0.1)
        yield i


start = time.monotonic_ns()
for number in steps():
    if number == 100_001:
        time.sleep(0.2)
print(time.monotonic_ns() - start)
