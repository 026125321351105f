import gc
import queue
import sys
import threading
import time

requests, answers = queue.SimpleQueue(), queue.SimpleQueue()


def step():
    pass


def tick():
    time.sleep(0.002)


def serve():
    print("ready", flush=True)
    while requests.get():
        for _ in range(10):
            tick()
        answers.put(True)


threading.Thread(target=serve, daemon=True).start()
while sys.stdin.readline() == "work\n":
    for _ in range(2000):
        step()
    requests.put(True)
    answers.get()
    tools = sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6)))
    print(len(gc.callbacks) + tools, flush=True)
print("spinning", flush=True)
while True:
    step()
