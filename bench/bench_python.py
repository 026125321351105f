import os
import subprocess

from framework import WORKLOADS, Bench, Skipped, added, benchmark, record

PYTHON = os.environ.get("CALLTIME_TEST_PYTHON", "/usr/bin/python3")


@benchmark("python")
def python(bench: Bench) -> None:
    """Time added to Python programs, beside cProfile."""
    for name in ("fib.py", "unparse.py", "django_suite.py"):
        if "django" in name and subprocess.run([PYTHON, "-c", "import django"],
                                               stderr=subprocess.DEVNULL).returncode:
            raise Skipped(f"{name} needs Django")
        script = WORKLOADS / name
        took = bench.race({
            "alone": [PYTHON, script],
            "calltime": record(PYTHON, script),
            "cProfile": [PYTHON, "-m", "cProfile", "-o", "cprofile.out", script],
        }, rounds=5)
        bench.report(f"{name}: added time, to cProfile's",
                     added(took, "calltime") / added(took, "cProfile"), at_most=0.6, aim=0.3)
