# Recurses further than the machine stack would allow if each call took some of it.
# expect: descend 120003
# expect: after 3000
import sys
import threading


def descend(depth):
    return depth and descend(depth - 1) + abs(1)


def after():
    pass


def run(depth):
    print(descend(depth))
    for _ in range(1000):
        after()


sys.setrecursionlimit(200_000)
run(50_000)
run(50_000)
threading.stack_size(256 << 10)
thread = threading.Thread(target=run, args=[20_000])
thread.start()
thread.join()
