import os
import re
import statistics

import in_step
from framework import WORKLOADS, Bench, Command, benchmark, record

PYTHON = os.environ.get("CALLTIME_TEST_PYTHON", "/usr/bin/python3")
RUBY = os.environ.get("CALLTIME_TEST_RUBY", "ruby")

FUNCTIONS = {
    "costs.rb": "arithmetic recursion strings sorting",
    "chores.rb": "trees addresses splitting pages grouping",
    "costs.py": "generator recursion methods sorting",
    "library.py": "printing adding parsing copying",
    "chores.py": "searching logs addresses matching tokens",
}


def report(bench: Bench, label: str, ratios: list[float]) -> None:
    bench.report(f"{label} ({min(ratios):.2f} to {max(ratios):.2f})", statistics.median(ratios),
                 at_least=0.75, at_most=1.25)


def compare_in_step(bench: Bench, workload: str, options: Command = (),
                    attaches: bool = False) -> None:
    language, interpreter = ("Ruby", RUBY) if workload.endswith(".rb") else ("Python", PYTHON)
    names = FUNCTIONS[workload].split()
    bench.require(interpreter)
    runs = [in_step.ratios([interpreter], workload, names, options, attaches)
            for _ in range(bench.rounds or 5)]
    for name in names:
        report(bench, f"{language}, {name}", [ratios[name] for ratios in runs])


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
        report(bench, f"{language}, {name}", found)


@benchmark("runtime-times")
def runtime_times(bench: Bench) -> None:
    """The CPU time reported for methods, to that of the program's own clock when it runs alone."""
    for workload in FUNCTIONS:
        compare_in_step(bench, workload)
    bench.run(["javac", "-d", ".", WORKLOADS / "Costs.java"])
    compare(bench, "Java", ["java", "Costs"])


@benchmark("runtime-times-native")
def runtime_times_native(bench: Bench) -> None:
    """The same for Ruby and Python with --native."""
    for workload in FUNCTIONS:
        compare_in_step(bench, workload, ["--native"])


@benchmark("runtime-times-attached")
def runtime_times_attached(bench: Bench) -> None:
    """The same for Ruby and Python after an attach."""
    for workload in FUNCTIONS:
        compare_in_step(bench, workload, attaches=True)
