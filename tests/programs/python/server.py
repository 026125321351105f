import gc
import sys
import threading
import time


def tick():
    time.sleep(0.002)


def serve():
    while True:
        tick()


threading.Thread(target=serve, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(2000):
        len(line)
    tools = sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6)))
    print(len(gc.callbacks) + tools, flush=True)
