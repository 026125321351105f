"""
For bench/bench_html.py:

    large_report.py profile FILE FUNCTIONS CONTEXTS   writes a profile of that size
    large_report.py open REPORT                       prints the seconds until each page is drawn
"""
import json
import random
import sys
from pathlib import Path

from browser import Chromium
from profiles import Profile

MODULES, THREADS, ROUNDS = 60, 8, 3


def write_profile(path, functions, contexts):
    random.seed(1)
    profile = Profile()
    for i in range(1, MODULES):
        profile.module(f"/usr/lib/libpart{i}.so")
    for i in range(1, THREADS):
        profile.thread(100 + i, f"worker-{i}")
    for i in range(functions):
        latencies = [int(random.lognormvariate(8, 1.5)) for _ in range(20)]
        name = f"engine::Part{i}<std::vector<int>>::step_{random.getrandbits(30):x}(char const*)"
        profile.function(name, i % MODULES, latencies, latencies)
    threads = []
    for i in range(contexts):
        parent = None if i < THREADS else random.randint(max(0, i // 2 - 50), i // 2)
        threads.append(i if parent is None else threads[parent])
        wall = int(random.paretovariate(0.9) * 1000)
        profile.add("contexts", parent=parent, thread=threads[i], function=i % functions,
                    calls=random.randint(1, 9999), wall_ns=wall, user_ns=wall // 2,
                    sys_ns=wall // 9)
    profile.save(path)


def seconds_to_open(browser, report, page):
    browser.open(report, page)
    return browser.script("return performance.now()") / 1000


def print_times(report):
    browser = Chromium()
    try:
        print(json.dumps({page: min(seconds_to_open(browser, report, page) for _ in range(ROUNDS))
                          for page in ["", "functions", "function/0", "flame", "tree"]}))
    finally:
        browser.quit()


if __name__ == "__main__":
    if sys.argv[1] == "profile":
        write_profile(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
    else:
        print_times(Path(sys.argv[2]).resolve())
