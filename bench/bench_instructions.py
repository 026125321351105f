import os
import shutil
from collections import Counter
from pathlib import Path

import callgrind
from framework import WORKLOADS, Bench, Skipped, benchmark, record, slowdown

IN_MEMORY_ROWS = 20_000


def compare(bench: Bench, what: str, ours: dict[int, int], theirs: Counter[int]) -> None:
    differences = callgrind.differences(ours, theirs)
    for address, (count, other) in list(differences.items())[:20]:
        print(f"    at {address}: {count}, and {other} in callgrind")
    bench.report(f"of {len(ours)} {what}, counted otherwise in callgrind", len(differences), "",
                 at_most=0)


@benchmark("instructions")
def instructions(bench: Bench) -> None:
    """Counting every instruction of the SQLite workload, beside callgrind."""
    program = bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")
    counting = record(program, options=["--instructions"])
    bench.run(counting)  # plans are cached after the first run
    took = bench.race({"alone": [program], "calltime": counting})
    took |= bench.race({"callgrind": [*callgrind.COMMAND, program]}, rounds=1)
    bench.report("run time, to the program's alone", slowdown(took, "calltime"))
    bench.report("callgrind's run time, to calltime's", slowdown(took, "callgrind", "calltime"),
                 at_least=10, aim=25)

    profile = Path("calltime.db")
    compare(bench, "functions", callgrind.calls_in(profile, program), callgrind.read(program).calls)
    # At full size SQLite prints a random name for a temporary file, so no two runs need be alike.
    bench.run(record(program, IN_MEMORY_ROWS, options=["--instructions"]))
    bench.run([*callgrind.COMMAND, program, IN_MEMORY_ROWS])
    compare(bench, "instructions", callgrind.executed_in(profile, program),
            callgrind.read(program).executed)


@benchmark("planning")
def planning(bench: Bench) -> None:
    """Planning the patches for GCC's C++ compiler, with and without the cache."""
    compiler = bench.run(["g++", "-print-prog-name=cc1plus"]).output.strip()
    if not os.path.isabs(compiler):
        raise Skipped("cc1plus is not installed")
    cache = {"XDG_CACHE_HOME": str(Path("cache").resolve())}
    command = record(compiler, "-quiet", "-fsyntax-only", os.devnull)
    first = bench.race({"first run": command}, env=cache,
                       prepare=lambda: shutil.rmtree("cache", ignore_errors=True))["first run"]
    later = bench.race({"cached": command}, env=cache)["cached"]
    bench.report("planning cc1plus and its libraries", first.wall - later.wall, "s", at_most=3)
