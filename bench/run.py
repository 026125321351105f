"""Runs the benchmarks. Exits with 1 if one fails to run; a missed target is only reported."""
import argparse
import fnmatch
import importlib
import os
import sys
import tempfile
from pathlib import Path

from framework import BENCHMARKS, BUILD, ROOT, Bench, Failed, Skipped


def describe(name: str) -> str:
    return (BENCHMARKS[name].__doc__ or "").strip().partition("\n")[0]


def run_benchmark(name: str, bench: Bench) -> bool:
    print(f"{name}: {describe(name)}", flush=True)
    with tempfile.TemporaryDirectory(prefix="calltime-bench-") as folder:
        os.chdir(folder)
        try:
            BENCHMARKS[name](bench)
        except Skipped as reason:
            print(f"  skipped: {reason}")
        except Failed as reason:
            print(f"  FAILED: {reason}")
            return False
        finally:
            os.chdir(ROOT)
            print()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark or a glob")
    parser.add_argument("--list", action="store_true", help="only list them")
    parser.add_argument("--rounds", type=int, help="how often each command runs")
    arguments = parser.parse_args()

    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        importlib.import_module(path.stem)
    names: list[str] = []
    for pattern in arguments.names or ["*"]:
        names += fnmatch.filter(BENCHMARKS, pattern) or parser.error(
            f"no benchmark matches {pattern}; there are {', '.join(BENCHMARKS)}")
    if arguments.list:
        print("\n".join(f"{name:<20} {describe(name)}" for name in names))
        return 0

    os.environ["XDG_CACHE_HOME"] = str(BUILD / "bench-cache")
    bench = Bench(arguments.rounds)
    failed = [name for name in names if not run_benchmark(name, bench)]
    targets = [result for result in bench.results if result.met is not None]
    print(f"{sum(bool(result.met) for result in targets)} of {len(targets)} targets met")
    for result in targets:
        if not result.met:
            print(f"  missed: {result.label}")
    if failed:
        print(f"failed to run: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
