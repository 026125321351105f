import shutil
import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

from framework import CALLTIME, ROOT, WORKLOADS, Bench, Command, added, benchmark, record, slowdown
from overlap import by_function, cpu_times, overlap, perf_samples

FIB_32_CALLS = 7_049_155


def call_dense_programs(bench: Bench) -> dict[str, Command]:
    return {
        "sqlite": [bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")],
        "perl": ["perl", WORKLOADS / "words.pl"],
        "cmake": ["cmake", "-P", WORKLOADS / "strings.cmake"]
    }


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
    """Whole runs of real programs, start-up and saving included."""
    def measure(name: str, command: Command, rounds: int, **target: float) -> None:
        took = bench.race({"alone": command, "calltime": record(*command)}, rounds=rounds)
        calls = query("calltime.db", "SELECT sum(calls) FROM contexts")
        bench.report(f"{name} (a call every {took['alone'].wall / calls * 1e9:.1f} ns)",
                     slowdown(took, "calltime"), "x", **target)

    for name, command in call_dense_programs(bench).items():
        measure(name, command, 9, at_most=3, aim=1.5)
    Path("input").write_bytes(Path(shutil.which("cmake") or "").read_bytes())
    measure("zstd -19", ["zstd", "-19", "-qf", "input", "-o", "/dev/null"], 3, at_most=1.1)
    measure("xz -9", ["xz", "-9", "-kf", "input"], 3, at_most=1.1)


@benchmark("accuracy")
def accuracy(bench: Bench) -> None:
    """Overlap of exclusive CPU time with two perf runs of the program alone: a median of five."""
    bench.require("perf", "readelf")
    sandbox = bench.compile(ROOT / "tests/programs/native/processes.c")
    prefixes: dict[str, Command] = {"calltime": [],
                                    "calltime without perf": [sandbox, "without_perf"]}
    for name, command in call_dense_programs(bench).items():
        overlaps: dict[str, list[float]] = {"calltime": [], "calltime without perf": [], "perf": []}
        for _ in range(5):
            alone = perf_samples(bench, command) + perf_samples(bench, command)
            for tool, prefix in prefixes.items():
                bench.run([*prefix, *record(*command)])
                reference = by_function(alone, "calltime.db")
                overlaps[tool].append(overlap(cpu_times("calltime.db"), reference))
            again = by_function(perf_samples(bench, command), "calltime.db")
            overlaps["perf"].append(overlap(again, reference))
        for tool, values in overlaps.items():
            least, aim = (None, None) if tool == "perf" else (85, 92)
            bench.report(f"{name}: {tool}", statistics.median(values), "%", at_least=least, aim=aim)


@benchmark("threads")
def threads(bench: Bench) -> None:
    """The CPU time that hooks add for the same calls, spread over more threads."""
    program = bench.compile(WORKLOADS / "threads.c")
    costs = {}
    for count in 1, 32:
        took = bench.race({"alone": [program, count], f"{count} threads": record(program, count)})
        costs[count] = query("calltime.db",
                             "SELECT user_ns + sys_ns FROM runs") / 1e9 - took["alone"].cpu
    bench.report("cost per call, 32 threads to 1", costs[32] / costs[1], at_most=1.25)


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
    sqlite = call_dense_programs(bench)["sqlite"][0]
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
