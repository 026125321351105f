"""Three threads in a cycle: through a `with` of a Lock, one of an RLock, and an RLock's acquire."""
import sys
import threading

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
print("ready", flush=True)
sys.stdin.read(1)
