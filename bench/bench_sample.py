"""`record --sample` beside perf, samply and py-spy, all at 1,000 samples a second."""
import os
import shutil
import sys
from collections.abc import Mapping
from statistics import median

from framework import (CALLTIME, ROOT, WORKLOADS, Bench, Command, Failed, Skipped, benchmark,
                       record, slowdown)
from overlap import by_function, cpu_times, overlap, perf_samples

PERF = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf"]
SAMPLY = ["samply", "record", "--save-only", "--rate", "1000"]
# py-spy may fail to wait for the program after it has saved its profile, so that is what counts.
PY_SPY = ["sh", "-c", 'rm -f spy.txt; "$@"; test -s spy.txt', "sh",
          "py-spy", "record", "-o", "spy.txt", "--format", "raw", "--rate", "1000", "--idle"]


def sampled(*command: str | int | os.PathLike[str]) -> Command:
    return record(*map(str, command), options=["--sample", "-q"])


def sqlite(bench: Bench) -> str:
    return str(bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm"))


def without_perf(bench: Bench) -> Command:
    return [bench.compile(ROOT / "tests/programs/native/processes.c"), "without_perf"]


def runs_here(bench: Bench, name: str, peer: Command) -> bool:
    """conda-forge has samply and py-spy. samply needs perf_event_paranoid at 1 or lower."""
    try:
        bench.run([*peer, "--", sys.executable, "-c", "import time; time.sleep(0.3)"])
    except (Skipped, Failed) as reason:
        print(f"  without {name}: {' '.join(str(reason).split())[:240]}")
        return False
    return True


def compare(bench: Bench, name: str, command: Command, peers: Mapping[str, Command],
            at_most: float | None = None) -> None:
    others = {tool: [*peer, "--", *command] for tool, peer in peers.items()
              if runs_here(bench, tool, peer)}
    took = bench.race({"alone": command, "calltime": sampled(*command),
                       "calltime, no perf": [*without_perf(bench), *sampled(*command)], **others},
                      rounds=5)
    for ours in "calltime", "calltime, no perf":
        bench.report(f"{name}: {ours}", slowdown(took, ours), at_most=at_most)
    for tool in others:
        bench.report(f"{name}: calltime's time, to {tool}'s", slowdown(took, "calltime", tool),
                     at_most=1)


@benchmark("sample-slowdown")
def whole_runs(bench: Bench) -> None:
    """Whole runs under --sample, start-up and saving included."""
    native = {"perf": PERF, "samply": SAMPLY}
    compare(bench, "SQLite", [sqlite(bench), 1_000_000], native, at_most=1.05)
    repeated = "import runpy, sys\nfor _ in range(12): runpy.run_path(sys.argv[1])"
    compare(bench, "Python", [sys.executable, "-c", repeated, WORKLOADS / "unparse.py"],
            {"py-spy": PY_SPY})
    if shutil.which("ruby"):
        compare(bench, "Ruby", ["ruby", WORKLOADS / "rdoc.rb"], {"perf": PERF})
    if shutil.which("javac"):
        bench.run(["javac", "-d", ".", WORKLOADS / "Fib.java"])
        compare(bench, "Java", ["java", "Fib", 43], {"perf": PERF})
    if shutil.which("node"):
        compare(bench, "Node", ["node", WORKLOADS / "orders.js"], native)


def whole_stacks(bench: Bench) -> float:
    """The percentage of CPU time whose stack reaches the thread's start."""
    cpu = {row["name"]: row["cpu_incl_ns"] for row in bench.rows()}
    return float(100 - 100 * cpu.get("<unknown callers>", 0) / cpu["<Total>"])


@benchmark("sample-accuracy")
def accuracy(bench: Bench) -> None:
    """Overlap of --sample's exclusive CPU time with perf's, and how many stacks are whole."""
    bench.require("perf", "readelf")
    programs: dict[str, Command] = {"SQLite": [sqlite(bench), 1_000_000],
                                    "Perl": ["perl", WORKLOADS / "words.pl"],
                                    "CMake": ["cmake", "-P", WORKLOADS / "strings.cmake"]}
    for name, command in programs.items():
        # Two runs of one program differ by a few points, so each figure is the median of three.
        reference = perf_samples(bench, command)
        again = [perf_samples(bench, command, 1000) for _ in range(3)]
        for how, wrapper in ("", []), (", no perf", without_perf(bench)):
            own, ours, whole = [], [], []
            for samples in again:
                bench.run([*wrapper, *sampled(*command)])
                truth = by_function(reference, "calltime.db")
                own.append(overlap(truth, by_function(samples, "calltime.db")))
                ours.append(overlap(truth, cpu_times("calltime.db")))
                whole.append(whole_stacks(bench))
            bench.report(f"{name}{how}: points below perf's own {median(own):.1f}",
                         median(own) - median(ours), "", at_most=3)
            bench.report(f"{name}{how}: whole stacks", min(whole), "%", at_least=99)


@benchmark("sample-saving")
def saving(bench: Bench) -> None:
    """Saving and reporting beside perf, and the size of a profile in a run ten times as long."""
    program = sqlite(bench)
    sizes = []
    for rows in 300_000, 3_000_000:
        bench.run(sampled(program, rows))
        sizes.append(os.path.getsize("calltime.db"))
    bench.report("size in a run ten times as long", sizes[1] / sizes[0], at_most=2)
    bench.run([*PERF, program, 3_000_000])
    bench.report("size, to perf's", sizes[1] / os.path.getsize("perf.data"), at_most=1)
    took = bench.race({"calltime": [CALLTIME, "report"],
                       "perf": ["perf", "report", "--stdio", "--no-inline"]})
    bench.report("time to report, to perf's", slowdown(took, "calltime", "perf"), at_most=1)
    # Each command's time less the program's own is what it takes to start and to save.
    took = bench.race({"alone": [program, 30_000], "calltime": sampled(program, 30_000),
                       "perf": [*PERF, program, 30_000]}, rounds=5)
    extra = {tool: took[tool].wall - took["alone"].wall for tool in ("calltime", "perf")}
    bench.report("time to start and save, to perf's", extra["calltime"] / extra["perf"], at_most=1)
