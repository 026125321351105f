"""
Runs calltime and its peers side by side. A file bench/bench_*.py registers comparisons:

    @benchmark("hook")
    def hook(bench: Bench) -> None:
        '''What one call costs.'''
        fib = bench.compile(WORKLOADS / "fib.c", "-O1")
        took = bench.race({"alone": [fib], "calltime": record(fib), "peer": ["peer", fib]})
        bench.report("added time, to the peer's", added(took, "calltime") / added(took, "peer"),
                     at_most=0.25)

Each runs in an empty directory of its own, which is removed afterwards.
"""
import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CALLTIME_BUILD", ROOT / "build"))
CALLTIME = BUILD / "bin" / "calltime"
WORKLOADS = ROOT / "bench" / "workloads"

Word = Union[str, int, Path]
Command = Sequence[Word]


class Skipped(Exception):
    """This machine lacks something that the benchmark needs."""


class Failed(Exception):
    """A command did not succeed."""


@dataclass(frozen=True)
class Timing:
    """Of a command and the children that it waited for."""
    wall: float  # seconds
    cpu: float
    max_rss: int  # bytes
    output: str  # standard output
    errors: str


@dataclass(frozen=True)
class Result:
    label: str
    value: float
    met: Optional[bool]  # None without a target


def record(*command: Word, options: Command = (), output: Word = "calltime.db") -> Command:
    """The command that records another."""
    return [CALLTIME, "record", "-o", output, *options, "--", *command]


def added(timings: Mapping[str, Timing], name: str, baseline: str = "alone") -> float:
    return timings[name].wall - timings[baseline].wall


def slowdown(timings: Mapping[str, Timing], name: str, baseline: str = "alone") -> float:
    return timings[name].wall / timings[baseline].wall


@dataclass
class Bench:
    rounds: Optional[int] = None  # overrides what each race asks for
    results: list[Result] = field(default_factory=list)

    def require(self, *programs: Word) -> None:
        for program in programs:
            if not shutil.which(str(program)):
                raise Skipped(f"{program} is not installed")

    def run(self, command: Command, env: Optional[Mapping[str, str]] = None) -> Timing:
        """Runs a command once, with `env` added to the environment."""
        words = [str(word) for word in command]
        self.require(words[0])
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            start = time.perf_counter()
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                     env={**os.environ, **(env or {})})
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            output, errors = (stream.read().decode(errors="replace") for stream in (out, err))
        if child.returncode != 0:
            raise Failed(f"{' '.join(words)} ended with {child.returncode}:\n{errors[-2000:]}")
        return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output, errors)

    def race(self, commands: Mapping[str, Command], rounds: int = 3,
             env: Optional[Mapping[str, str]] = None,
             prepare: Optional[Callable[[], object]] = None) -> dict[str, Timing]:
        """
        The median run of each command. They take turns, so that a busy spell of the machine falls
        on all of them. The fastest runs would not compare: a short command fits into a quiet spell
        more often than a long one. `prepare` is called, untimed, before each run.
        """
        runs: dict[str, list[Timing]] = {name: [] for name in commands}
        self.require(*(command[0] for command in commands.values()))
        for _ in range(self.rounds or rounds):
            for name, command in commands.items():
                if prepare:
                    prepare()
                runs[name].append(self.run(command, env))
        medians = {}
        for name, timings in runs.items():
            timings.sort(key=lambda timing: timing.wall)
            median = medians[name] = timings[(len(timings) - 1) // 2]
            print(f"    {name:<36} {median.wall:8.3f} s  ({timings[0].wall:.3f} to "
                  f"{timings[-1].wall:.3f} s, CPU {median.cpu:.3f} s)", flush=True)
        return medians

    def compile(self, source: Path, *flags: Word, name: str = "") -> Path:
        """Compiles C or C++ with the flags of its `// build:` line, then the given ones."""
        marker = "// build:"
        own = [flag for line in source.read_text().splitlines() if line.startswith(marker)
               for flag in line.removeprefix(marker).split()]
        program = Path(name or source.stem).resolve()
        self.run(["gcc" if source.suffix == ".c" else "g++", source, "-o", program, *own, *flags])
        return program

    def rows(self, profile: Word = "calltime.db", *options: Word) -> list[dict[str, Any]]:
        """The rows of `calltime report`."""
        report = self.run([CALLTIME, "report", profile, "--format", "json", *options])
        return list(json.loads(report.output))

    def report(self, label: str, value: float, unit: str = "x", *, at_most: Optional[float] = None,
               at_least: Optional[float] = None, aim: Optional[float] = None) -> None:
        """Prints a figure beside its target, and what is aimed at beyond that."""
        met, target = None, ""
        if at_least is not None and at_most is not None:
            met, target = at_least <= value <= at_most, f"{at_least:g} to {at_most:g}"
        elif at_most is not None:
            met, target = value <= at_most, f"at most {at_most:g}"
        elif at_least is not None:
            met, target = value >= at_least, f"at least {at_least:g}"
        if aim is not None:
            target += f"{', ' if target else ''}aiming at {aim:g}"
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        print(f"  {label:<52} {value:9.2f} {unit:<3} {verdict:<7}{target}".rstrip(), flush=True)
        self.results.append(Result(label, value, met))


Benchmark = Callable[[Bench], None]
BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(name: str) -> Callable[[Benchmark], Benchmark]:
    """Registers a function. The first line of its docstring describes it."""
    def register(function: Benchmark) -> Benchmark:
        if BENCHMARKS.setdefault(name, function) is not function:
            raise ValueError(f"two benchmarks are named {name}")
        return function
    return register
