import json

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
