"""Prints the CPU time of each marked line, by its own clock."""
import threading
from time import thread_time_ns as clock


def work(numbers, total=0):
    marks = [clock()]
    for i in range(2_000_000): total += i & 3  # first
    marks.append(clock())
    for i in range(6_000_000): total += i & 3  # second
    marks.append(clock())
    for i in range(30): sum(numbers)  # third
    marks.append(clock())
    print(*(after - before for before, after in zip(marks, marks[1:])))


threading.Thread(target=work, args=[range(500_000)]).start()
