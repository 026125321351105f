import threading
import time
import zlib


def inner():
    return sum(i * i for i in range(20000))


def outer():
    until = time.process_time() + 0.2
    while time.process_time() < until:
        inner()


def squeeze():
    zlib.compress(bytes(range(251)) * 40000, 9)


def rést():
    time.sleep(0.2)


thread = threading.Thread(target=outer)
thread.start()
thread.join()
squeeze()
rést()
