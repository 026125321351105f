# expect: work 4000
# expect: from_c_thread 3
# expect: in_child 16
# expect: descend 20001
import ctypes
import multiprocessing
import sys
import threading


def work():
    pass


def worker():
    for _ in range(1000):
        work()


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def from_c_thread(_):
    return None


def in_child(number):
    return number * number


def descend(depth):
    return depth and descend(depth - 1)


def descend_far():
    sys.setrecursionlimit(30000)
    descend(20000)


def run_threads(count, target):
    threads = [threading.Thread(target=target) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(in_child, range(8)))

    run_threads(4, worker)
    libc = ctypes.CDLL(None)
    for _ in range(3):
        thread = ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, from_c_thread, None)
        libc.pthread_join(thread, None)

    # From 3.11 a call takes no C stack, and programs rely on that.
    threading.stack_size(256 << 10 if sys.version_info >= (3, 11) else 64 << 20)
    run_threads(1, descend_far)
