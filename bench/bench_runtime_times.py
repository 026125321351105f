import os
import re
import statistics

from framework import WORKLOADS, Bench, Command, benchmark, record

PYTHON = os.environ.get("CALLTIME_TEST_PYTHON", "/usr/bin/python3")


def compare(bench: Bench, language: str, command: Command) -> None:
    """The program prints a line `NAME TIME ms` for each method, from its own CPU clock."""
    ratios: dict[str, list[float]] = {}
    for _ in range(bench.rounds or 5):
        alone = re.findall(r"(\w+) ([\d.]+) ms", bench.run(command).output)
        bench.run(record(*command))
        rows = bench.rows()
        for name, ms in alone:
            ns = sum(row["cpu_incl_ns"] or 0 for row in rows
                     if re.search(rf"(^|[#.]){name}(\(\))?$", row["name"])
                     and not row["module"].startswith("<"))
            ratios.setdefault(name, []).append(ns / 1e6 / float(ms))
    for name, found in ratios.items():
        bench.report(f"{language}, {name} ({min(found):.2f} to {max(found):.2f})",
                     statistics.median(found), at_least=0.75, at_most=1.25)


@benchmark("runtime-times")
def runtime_times(bench: Bench) -> None:
    """The CPU time reported for methods, to that of the program's own clock when it runs alone."""
    bench.run(["javac", "-d", ".", WORKLOADS / "Costs.java"])
    compare(bench, "Ruby", ["ruby", WORKLOADS / "costs.rb"])
    compare(bench, "Ruby", ["ruby", WORKLOADS / "chores.rb"])
    compare(bench, "Java", ["java", "Costs"])
    compare(bench, "Python", [PYTHON, WORKLOADS / "costs.py"])
    compare(bench, "Python", [PYTHON, WORKLOADS / "library.py"])
    compare(bench, "Python", [PYTHON, WORKLOADS / "chores.py"])
