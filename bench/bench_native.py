import os
import shutil
import sqlite3
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from framework import CALLTIME, ROOT, WORKLOADS, Bench, Command, added, benchmark, record, slowdown
from overlap import by_function, cpu_times, overlap, perf_samples

FIB_32_CALLS = 7_049_155
COMPRESSED_BYTES = 6_000_000
PERF_DEFAULT_RATE = 4000


def build_sqlite(bench: Bench) -> Path:
    return bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")


def call_dense_programs(bench: Bench) -> dict[str, Command]:
    bench.run(["rustc", "-O", WORKLOADS / "index.rs"])
    return {
        "sqlite": [build_sqlite(bench)],
        "cmake": ["cmake", "-P", WORKLOADS / "strings.cmake"],
        "perl": ["perl", WORKLOADS / "words.pl"],
        "tcl": ["tclsh", WORKLOADS / "interpret.tcl"],
        "jq": ["jq", "-nf", WORKLOADS / "orders.jq"],
        "graph (C++)": [bench.compile(WORKLOADS / "graph.cpp", "-O2")],
        "index (Rust)": [Path("index").resolve()]
    }


def compressors() -> dict[str, Command]:
    Path("input").write_bytes(Path(shutil.which("cmake") or "").read_bytes()[:COMPRESSED_BYTES])
    return {"zstd -19": ["zstd", "-19", "-qf", "input", "-o", "/dev/null"],
            "xz -9": ["xz", "-9", "-kf", "input"]}


def query(profile: str, sql: str) -> int:
    with closing(sqlite3.connect(profile)) as db:
        return int(db.execute(sql).fetchone()[0])


@benchmark("hook")
def hook(bench: Bench) -> None:
    """What one call costs, beside uftrace."""
    fib = bench.compile(WORKLOADS / "fib.c", "-O2")
    took = bench.race({"alone": [fib], "calltime": record(fib),
                       "calltime --time-all": record(fib, options=["--time-all"]),
                       "uftrace": ["uftrace", "record", "--no-libcall", "-P", ".", fib]}, rounds=5)
    for name in "calltime", "calltime --time-all", "uftrace":
        bench.report(f"{name}, per call with start-up",
                     added(took, name) / FIB_32_CALLS * 1e9, "ns")
    bench.report("--time-all's added time, to uftrace's",
                 added(took, "calltime --time-all") / added(took, "uftrace"), at_most=0.25)


@benchmark("slowdown")
def whole_runs(bench: Bench) -> None:
    """Whole runs of real programs, start-up and saving included, beside `perf record -g`."""
    def measure(name: str, command: Command, at_most: float, aim: float) -> None:
        bench.run(record(*command))  # caches the plans
        took = bench.race({"alone": command, "calltime": record(*command),
                           "perf record -g": ["perf", "record", "-qg", *command]}, rounds=5)
        calls = query("calltime.db", "SELECT sum(calls) FROM contexts")
        bench.report(f"{name} (a call every {took['alone'].wall / calls * 1e9:.1f} ns)",
                     slowdown(took, "calltime"), at_most=at_most, aim=aim)
        bench.report(f"{name}: perf record -g", slowdown(took, "perf record -g"))

    for name, command in call_dense_programs(bench).items():
        measure(name, command, 1.4, 1.15)
    for name, command in compressors().items():
        measure(name, command, 1.05, 1.02)


def total_in_step(bench: Bench, command: Command) -> float:
    """Copies of the program run alone on the same processor meanwhile: see in_step.py."""
    pinned: Command = ["taskset", "-c", max(os.sched_getaffinity(0)), *command]
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(bench.run, record(*pinned))
        alone = [bench.run(pinned).cpu]
        while not recording.done():
            alone.append(bench.run(pinned).cpu)
        recording.result()
    total_ns = query("calltime.db", "SELECT sum(user_ns + sys_ns) FROM contexts")
    return total_ns / 1e9 / statistics.mean(alone)


@benchmark("total")
def total(bench: Bench) -> None:
    """<Total>'s CPU time, to that of the program alone."""
    for name, command in {**call_dense_programs(bench), **compressors()}.items():
        ratios = [total_in_step(bench, command) for _ in range(bench.rounds or 3)]
        bench.report(f"{name} ({min(ratios):.2f} to {max(ratios):.2f})", statistics.median(ratios),
                     at_least=0.85, at_most=1.15)


@benchmark("accuracy")
def accuracy(bench: Bench) -> None:
    """Overlap of exclusive CPU time with two perf runs of the program alone: a median of three."""
    bench.require("perf", "readelf")
    sandbox = bench.compile(ROOT / "tests/programs/native/processes.c")
    tools: dict[str, tuple[Command, int, int]] = {
        "calltime": ([], 4, 2), "calltime without perf": ([sandbox, "without_perf"], 7, 4)}
    for name, command in {**call_dense_programs(bench), **compressors()}.items():
        overlaps: dict[str, list[float]] = {tool: [] for tool in [*tools, "perf"]}
        for _ in range(bench.rounds or 3):
            alone = perf_samples(bench, command) + perf_samples(bench, command)
            for tool, (prefix, _, _) in tools.items():
                bench.run([*prefix, *record(*command)])
                reference = by_function(alone, "calltime.db")
                overlaps[tool].append(overlap(cpu_times("calltime.db"), reference))
            again = by_function(perf_samples(bench, command, PERF_DEFAULT_RATE), "calltime.db")
            overlaps["perf"].append(overlap(again, reference))
        perf = statistics.median(overlaps["perf"])
        bench.report(f"{name}: perf", perf, "%")
        for tool, (_, at_most, aim) in tools.items():
            bench.report(f"{name}: {tool}, points below", perf - statistics.median(overlaps[tool]),
                         "", at_most=at_most, aim=aim)


@benchmark("threads")
def threads(bench: Bench) -> None:
    """The program's CPU time with its hooks, for the same calls spread over more threads."""
    program = bench.compile(WORKLOADS / "threads.c")
    times: dict[int, list[int]] = {1: [], 32: []}
    for _ in range(bench.rounds or 5):
        for count, found in times.items():
            bench.run(record(program, count))
            found.append(query("calltime.db", "SELECT user_ns + sys_ns FROM runs"))
    bench.report("CPU time per call, 32 threads to 1",
                 statistics.median(times[32]) / statistics.median(times[1]), at_most=1.25)


@benchmark("start")
def start(bench: Bench) -> None:
    """A trivial program, with its libraries' plans cached and not."""
    cache = {"XDG_CACHE_HOME": str(Path("cache").resolve())}
    cold = bench.race({"first time": record("true")}, env=cache,
                      prepare=lambda: shutil.rmtree("cache", ignore_errors=True))
    warm = bench.race({"cached": record("true")}, env=cache, rounds=10)
    bench.report("first time", cold["first time"].wall * 1000, "ms", at_most=1000)
    bench.report("cached", warm["cached"].wall * 1000, "ms", at_most=100)


@benchmark("scale")
def scale(bench: Bench) -> None:
    """Memory and profile size in longer runs, with many threads, and for a compiler."""
    sqlite = build_sqlite(bench)
    fib = bench.compile(WORKLOADS / "fib.c", "-O2")
    for name, amounts in ("fib", (33, 38)), ("sqlite", (100_000, 1_000_000)):
        program = fib if name == "fib" else sqlite
        runs = [bench.run(record(program, n, output=f"{i}.db")) for i, n in enumerate(amounts)]
        sizes = [Path(f"{i}.db").stat().st_size for i in range(2)]
        bench.report(f"{name}, ten times longer: profile size", sizes[1] / sizes[0], at_most=1.25)
        if name == "fib":
            bench.report(f"{name}, ten times longer: memory", runs[1].max_rss / runs[0].max_rss,
                         at_most=1.25)

    program = bench.compile(ROOT / "tests/programs/native/processes.c")
    few, many = (bench.run(record(program, "short_threads", count)) for count in (10_000, 100_000))
    bench.report("100,000 short threads to 10,000: memory", many.max_rss / few.max_rss,
                 at_most=1.25)

    Path("unit.cpp").write_text(
        "#include <regex>\nbool f(std::string s) { return regex_match(s, std::regex(s)); }\n")
    compiler = ["g++", "-O2", "-S", "unit.cpp"]
    bench.run([CALLTIME, "--", "g++", "-E", "-xc++", "/dev/null"])
    took = bench.race({"alone": compiler, "calltime": record(*compiler)}, rounds=1)
    bench.report("cc1plus: slowdown", slowdown(took, "calltime"))
    bench.report("cc1plus: calls",
                 query("calltime.db", "SELECT sum(calls) FROM contexts") / 1e6, "M")
    bench.report("cc1plus: largest process, alone", took["alone"].max_rss / 2**20, "MiB")
    bench.report("cc1plus: largest process, with calltime", took["calltime"].max_rss / 2**20, "MiB",
                 at_most=1024)
