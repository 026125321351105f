"""The costs that do not grow with a program's run: of the command itself, and of each exec."""
import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

from framework import WORKLOADS, Bench, Command, added, benchmark, record, slowdown

EXECS = 300
UNITS = 8
UNIT = """#include <stdio.h>
#include <string.h>

int weigh_{n}(const char *text)
{{
    int sum = 0;
    for (size_t i = 0; i < strlen(text); i++)
        sum += text[i] * {n};
    printf("%d\\n", sum);
    return sum;
}}
"""


@benchmark("fixed")
def fixed(bench: Bench) -> None:
    """The time added to programs that are given next to no work, with their plans cached."""
    Path("empty.cmake").touch()
    sqlite = bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")
    commands: dict[str, Command] = {
        "true": ["true"],
        "sqlite": [sqlite, 100],
        "perl": ["perl", "-e", "1"],
        "cmake": ["cmake", "-P", "empty.cmake"]
    }
    for name, command in commands.items():
        bench.run(record(*command))
        took = bench.race({"alone": command, "calltime": record(*command)}, rounds=15)
        bench.report(f"{name}: added time", added(took, "calltime") * 1000, "ms")


@benchmark("recorder")
def recorder(bench: Bench) -> None:
    """The wait outside a program's own run, mostly for saving, and the recorder's CPU time."""
    commands: dict[str, Command] = {
        "sqlite": [bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")],
        "cmake": ["cmake", "-P", WORKLOADS / "strings.cmake"],
        "perl": ["perl", WORKLOADS / "words.pl"]
    }
    for name, command in commands.items():
        bench.run(record(*command))
        waits, cpu_times = [], []
        for _ in range(bench.rounds or 5):
            took = bench.run(record(*command))
            with closing(sqlite3.connect("calltime.db")) as db:
                elapsed_ns, cpu_ns = db.execute(
                    "SELECT elapsed_ns, user_ns + sys_ns FROM runs").fetchone()
            waits.append(took.wall * 1e3 - elapsed_ns / 1e6)
            cpu_times.append(took.cpu * 1e3 - cpu_ns / 1e6)
        bench.report(f"{name}: wait outside its run", statistics.median(waits), "ms")
        bench.report(f"{name}: the recorder's CPU time", statistics.median(cpu_times), "ms")


@benchmark("exec")
def execs(bench: Bench) -> None:
    """The CPU time added to each exec of a small program, calltime's own included."""
    def loop(count: int) -> Command:
        return ["sh", "-c", f"i=0; while [ $i -lt {count} ]; do /bin/true; i=$((i + 1)); done"]

    bench.run(record(*loop(1)))
    took = bench.race({"alone": loop(EXECS), "calltime": record(*loop(EXECS))}, rounds=5)
    bench.report("CPU time added to each exec",
                 (took["calltime"].cpu - took["alone"].cpu) / EXECS * 1000, "ms", at_most=4, aim=2)


@benchmark("make")
def make(bench: Bench) -> None:
    """`make -j2` of eight small C files."""
    for n in range(UNITS):
        Path(f"unit{n}.c").write_text(UNIT.format(n=n + 2))
    objects = " ".join(f"unit{n}.o" for n in range(UNITS))
    Path("Makefile").write_text(f"CC = gcc\nCFLAGS = -O2\nall: {objects}\n")
    build = ["make", "-sB", "-j2"]
    bench.run(record(*build))
    took = bench.race({"alone": build, "calltime": record(*build)}, rounds=5)
    bench.report("slowdown", slowdown(took, "calltime"), at_most=4, aim=2)
    bench.report("profile", Path("calltime.db").stat().st_size / 2**20, "MiB", at_most=20)
