import sys
import threading
import time


def crunch():
    total = 0
    for i in range(200_000): total += i & 3  # noqa: E701  # hot
    return total


def spin():
    while True:
        crunch()
        time.sleep(0.001)


threading.Thread(target=spin, name="a spinner whose name is longer than the kernel's",
                 daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
