import os
import re
import shutil
import statistics
import zipfile
from pathlib import Path

from framework import WORKLOADS, Bench, Command, Skipped, added, benchmark, record, slowdown

# fib's argument for each tool, and the calls that it makes. The slower gets fewer, to save time.
FIB_RUNS = {"calltime": (40, 331_160_281), "method timing": (36, 48_315_633)}


def jdks() -> dict[int, Path]:
    """The JDKs that Debian's packages and `./dev runtimes` installed, by version."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    homes = [*cache.glob("calltime/runtimes/openjdk-*/lib/jvm"), *Path("/usr/lib/jvm").glob("*")]
    found = {}
    for home in homes:
        if (home / "bin/javac").exists():
            version = re.findall(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[0]
            found[int(version)] = home
    return found


def compile_fib(bench: Bench) -> None:
    bench.run(["javac", "-d", ".", WORKLOADS / "Fib.java"])


@benchmark("java")
def java(bench: Bench) -> None:
    """What one Java call costs, beside the method timing of JDK 25's flight recorder."""
    home = jdks().get(25)
    if not home:
        raise Skipped("JDK 25 is not installed (./dev runtimes fetches it)")
    compile_fib(bench)
    launcher = home / "bin/java"
    timing = "-XX:StartFlightRecording:method-timing=Fib"
    starts: dict[str, Command] = {"calltime": record(launcher),
                                  "method timing": [launcher, timing]}

    def per_call_ns(tool: str) -> float:
        """It also runs with no calls, so that start-up is not charged to them."""
        n, calls = FIB_RUNS[tool]
        took = bench.race({"alone": [launcher, "Fib", n], tool: [*starts[tool], "Fib", n],
                           "alone, idle": [launcher, "Fib", 0],
                           f"{tool}, idle": [*starts[tool], "Fib", 0]})
        return (added(took, tool) - added(took, f"{tool}, idle", "alone, idle")) / calls * 1e9

    ours, theirs = per_call_ns("calltime"), per_call_ns("method timing")
    bench.report("calltime, added to each call", ours, "ns")
    bench.report("method timing, added to each call", theirs, "ns")
    bench.report("added time, to method timing's", ours / theirs, at_most=0.333)


@benchmark("java-startup")
def java_startup(bench: Bench) -> None:
    """What calltime adds to a Java program that does nothing, with the saving of the profile."""
    compile_fib(bench)
    for version, home in sorted(jdks().items()):
        command: Command = [home / "bin/java", "Fib", 0]
        took = bench.race({"alone": command, "calltime": record(*command)}, rounds=5)
        bench.report(f"added to the start-up of JDK {version}", added(took, "calltime"), "s",
                     at_most=1)


@benchmark("javac")
def javac(bench: Bench) -> None:
    """javac on the JDK's own java.util.concurrent."""
    bench.require("javac")
    sources = Path(shutil.which("javac") or "").resolve().parent.parent / "lib/src.zip"
    if not sources.exists():
        raise Skipped("the JDK's sources are not installed")
    with zipfile.ZipFile(sources) as archive:
        files = [name for name in archive.namelist()
                 if name.startswith("java.base/java/util/concurrent/") and name.endswith(".java")]
        archive.extractall(members=files)
    command: Command = ["javac", "-nowarn", "--patch-module", "java.base=java.base", "-d", "out",
                        *files]
    took = bench.race({"alone": command, "calltime": record(*command)})
    bench.report("javac's run time, to its own alone", slowdown(took, "calltime"),
                 at_most=1.8, aim=1.4)


@benchmark("h2")
def h2(bench: Bench) -> None:
    """A table scan in a warm H2, which makes a call every nanosecond."""
    jar = Path("/usr/share/java/h2.jar")
    if not jar.exists():
        raise Skipped("H2 is not installed")
    bench.run(["javac", "-d", ".", WORKLOADS / "H2Scan.java"])
    command: Command = ["java", "-cp", f".:{jar}", "H2Scan"]

    def round_us(run: Command) -> float:
        return float(re.findall(r"^(\d+) us$", bench.run(run).output, re.M)[0])

    ratios = [round_us(record(*command)) / round_us(command) for _ in range(bench.rounds or 3)]
    bench.report("a round's CPU time, to its own alone", statistics.median(ratios), at_most=3,
                 aim=1.5)
