# Two threads deadlock, and a third waits for them.
import threading

left, right, both = threading.Lock(), threading.Lock(), threading.Barrier(3)


def take(first, second):
    with first:
        both.wait()
        second.acquire()


def forwards():
    take(left, right)


def backwards():
    take(right, left)


def supervise():
    threads = [threading.Thread(target=target) for target in (forwards, backwards)]
    for thread in threads:
        thread.start()
    both.wait()
    print("ready", flush=True)
    threads[0].join()


supervise()
