# In a free-threaded build these threads make, run and free code and generators all at once.
# expect: made 2000
# expect: count 2000
# expect: step 40000
import threading


def step(number):
    return number


def count():
    for number in range(20):
        yield step(number)


def work():
    for _ in range(500):
        names = {"count": count}
        exec("def made(): return sum(count())", names)
        names["made"]()


threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
