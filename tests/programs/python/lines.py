"""Prints the CPU time of each marked line, by its own clock."""
import threading
from time import thread_time_ns as clock


def work(numbers, total=0):
    marks = [clock()]
    for i in range(2_000_000): total += i & 3  # noqa: E701  # first
    marks.append(clock())
    for i in range(6_000_000): total += i & 3  # noqa: E701  # second
    marks.append(clock())
    for i in range(30): sum(numbers)  # noqa: E701  # third
    marks.append(clock())
    print(*(after - before for before, after in zip(marks, marks[1:])))


threading.Thread(target=work, args=[range(500_000)]).start()
