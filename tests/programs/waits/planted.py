"""Each function prints its name and how long it was off the processor."""
import mmap
import os
import queue
import socket
import sys
import threading
import time

HOLD = 0.1
table_lock = threading.Lock()
started = threading.Semaphore(0)
listener = socket.create_server(("127.0.0.1", 0))
socket.getaddrinfo("127.0.0.1", 0)  # The first call imports a codec.


def off_cpu():
    return time.monotonic_ns() - time.thread_time_ns()


def rebuild_table():
    with table_lock:
        started.release()
        time.sleep(HOLD)


def look_up():
    with table_lock:
        pass


def serve():
    started.release()
    time.sleep(HOLD)
    listener.accept()[0].send(b"hello")


def ask_server():
    with socket.create_connection(listener.getsockname(), timeout=30) as server:
        server.recv(16)


def hog():
    started.release()
    end = time.monotonic() + 4 * HOLD
    while time.monotonic() < end:
        sum(range(100_000))


def starve():
    end = time.monotonic() + 3 * HOLD
    while time.monotonic() < end:
        os.stat(".")


def nap():
    time.sleep(HOLD)


def join_job():
    job = threading.Thread(target=time.sleep, args=[HOLD])
    job.start()
    job.join()


def wait_for_work():
    try:
        queue.Queue().get(timeout=HOLD)
    except queue.Empty:
        pass


def touch_pages():
    for page in pages:
        page[0]


def spin():
    for _ in range(5_000_000):
        pass


def clock(waiter, other=None):
    if other:
        thread = threading.Thread(target=other)
        thread.start()
        started.acquire()
    before = off_cpu()
    waiter()
    print(waiter.__name__, off_cpu() - before)
    if other:
        thread.join()


if sys.argv[1:]:
    pages = [mmap.mmap(os.open(file, os.O_RDONLY), 0, prot=mmap.PROT_READ)
             for file in os.scandir("pages")]
    clock(touch_pages)
    clock(spin)
    sys.exit()
clock(look_up, rebuild_table)
clock(ask_server, serve)
clock(starve, hog)
clock(nap)
clock(join_job)
clock(wait_for_work)
print("port", listener.getsockname()[1])
