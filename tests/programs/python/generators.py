# expect: slow 1
# expect: catcher 3
# expect: never_started 0
# expect: ticker 2
# expect: raiser 5
# expect: after 5
import asyncio
import time


def slow():
    for _ in range(3):
        time.sleep(0.02)
        yield


def catcher():
    while True:
        try:
            yield
        except ValueError:
            pass


def never_started():
    yield


async def ticker():
    for number in range(3):
        await asyncio.sleep(0)
        yield number


async def consume():
    return [number async for number in ticker()] + [number async for number in ticker()]


def raiser():
    yield
    raise KeyError


def after():
    time.sleep(0.00001)


def driver():
    for _ in range(5):
        try:
            sorted([1], key=lambda _: list(raiser()))
        except KeyError:
            after()


for _ in slow():
    time.sleep(0.15)
for _ in range(3):
    generator = catcher()
    next(generator)
    generator.throw(ValueError)
    generator.close()
never_started().close()
driver()
print(asyncio.run(consume()))
