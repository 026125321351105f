import json
from pathlib import Path

from framework import CALLTIME, ROOT, Bench, benchmark

# The Python that the distribution's Selenium belongs to.
PYTHON = "/usr/bin/python3"
LARGE_REPORT = ROOT / "tests" / "large_report.py"


@benchmark("html")
def html(bench: Bench) -> None:
    """Opening a report of 50,000 functions and 500,000 contexts in Chromium."""
    bench.require("chromedriver")
    bench.run([PYTHON, LARGE_REPORT, "profile", "calltime.db", 50_000, 500_000])
    took = bench.race({"write the report": [CALLTIME, "html", "-o", "report.html"]}, rounds=1)
    bench.report("writing it", took["write the report"].wall, "s")
    opened = json.loads(bench.run([PYTHON, LARGE_REPORT, "open", "report.html"]).output)
    for page, seconds in opened.items():
        bench.report(f"opening it at #/{page}", seconds, "s", at_most=2)


@benchmark("html-compiler")
def html_of_a_compiler(bench: Bench) -> None:
    """The report of one run of g++, which goes through ten megabytes of code."""
    bench.require("g++")
    bench.run([CALLTIME, "record", "--", "g++", "-O2", "-include", "regex", "-S", "-o", "/dev/null",
               ROOT / "tests" / "programs" / "html_templates.cpp"])
    took = bench.race({"write the report": [CALLTIME, "html", "-o", "report.html"]}, rounds=3)
    bench.report("writing it", took["write the report"].wall, "s", at_most=3)
    bench.report("its size", Path("report.html").stat().st_size / 1e6, "MB", at_most=10)
