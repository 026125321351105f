"""Three threads in a cycle: through a `with` of a Lock, one of an RLock, and an RLock's acquire."""
import ctypes
import sys
import threading
import time

accounts, ledger, journal = threading.Lock(), threading.RLock(), threading.RLock()
all_hold = threading.Barrier(4)


def transfer():
    with accounts:
        all_hold.wait()
        with ledger:
            pass


def audit():
    with ledger:
        all_hold.wait()
        journal.acquire()


def post():
    with accounts:
        pass


def archive():
    journal.acquire()
    all_hold.wait()
    post()


for job in transfer, audit, archive:
    threading.Thread(target=job, daemon=True).start()
all_hold.wait()
if sys.argv[1:] == ["keep_the_gil"]:
    time.sleep(0.1)
    ctypes.PyDLL(None).system(b"echo ready; sleep 1")
else:
    print("ready", flush=True)
sys.stdin.read(1)
