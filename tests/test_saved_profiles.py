"""A profile that a release saved reads as it did then. Views may gain keys, and lose none."""
import csv
import gzip
import io
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import CALLTIME, calltime, run
from saved_profiles import (LISTINGS, SAVED, SQL_VIEWS, VIEWS, output_of, printed_by_release,
                            rows_of_sql_view, unpack)

pytestmark = pytest.mark.sanitized

# These say how a listing shares time out among lines, which is a judgement and not in the profile.
SHARED_OUT = {"hot", "cpu_ns", "self_cpu_ns", "samples", "remarks"}


@pytest.fixture(params=sorted(SAVED.glob("*/*.db.gz")),
                ids=lambda path: f"{path.parent.name}-{path.name.split('.')[0]}")
def then(request, scratch_directory):
    """Unpacks a profile as calltime.db, and gives what its release printed for each command."""
    unpack(request.param, ".")
    return printed_by_release(request.param)


def now(command):
    return output_of(CALLTIME, command)


def assert_rows_kept(old_rows, new_rows, command):
    assert len(new_rows) == len(old_rows), command
    for old, new in zip(old_rows, new_rows):
        assert {key: new.get(key, "missing") for key in old} == old, command


def test_json(then):
    for command in (f"{view} --top 0 --format json" for view in VIEWS):
        assert_rows_kept(json.loads(then[command]), json.loads(now(command)), command)


def test_csv(then):
    for command in (f"{view} --top 0 --format csv" for view in VIEWS):
        old, new = (list(csv.DictReader(io.StringIO(csv_text)))
                    for csv_text in (then[command], now(command)))
        assert_rows_kept(old, new, command)


def numbers_in(text):
    return Counter(re.findall(r"(?<![\w.])\d[\d,.]*(?:%| [num]?s\b|(?= |$))", text, re.M))


def test_text_shows_the_same_numbers(then):
    for command in (f"{view} --top 0 --format text" for view in VIEWS):
        every_thread = " --idle" if command.startswith(("report", "callers", "tree")) else ""
        assert not numbers_in(then[command]) - numbers_in(now(command + every_thread)), command


def test_listings(then):
    def facts(text):
        return Counter(tuple((key, row[key]) for key in keys) for row in json.loads(text))

    for command in (f"{listing} --top 0 --format json" for listing in LISTINGS):
        old_rows = json.loads(then[command])
        keys = [key for row in old_rows[:1] for key in row if key not in SHARED_OUT]
        assert not facts(then[command]) - facts(now(command)), command
        assert all(old_rows[0].keys() <= row.keys() for row in json.loads(now(command)) if old_rows)


def without_arguments(then, text):
    """Exports named the whole command at first, and now name only its program."""
    [command] = [row["name"] for row in json.loads(then["report --by run --top 0 --format json"])
                 if row["type"] != "total"]
    return text.replace(command, Path(command.split()[0]).name)


def test_exports(then):
    def without_version(text):
        return without_arguments(then, re.sub(r"calltime[ @]\d[\w.-]*", "calltime", text))

    for form in "folded", "folded --clock cpu", "callgrind", "speedscope":
        command = f"export --format {form}"
        assert without_version(now(command)) == without_version(then[command]), command


def test_pprof(then):
    def decoded(message):
        Path("out.pb.gz").write_bytes(gzip.compress(message.encode("latin-1")))
        return run("go", "tool", "pprof", "-symbolize=none", "-raw", "out.pb.gz", check=True).stdout

    old, new = then["export --format pprof"], now("export --format pprof")
    assert new == old or decoded(new) == without_arguments(then, decoded(old))


def test_sql_views_after_saving_again(then):
    calltime("merge", "-o", "again.db", "calltime.db")
    for view in SQL_VIEWS:
        assert_rows_kept(then[f"sql {view}"], rows_of_sql_view("again.db", view), view)


def test_a_report_can_be_written(then):
    calltime("html", "-o", "report.html")
    assert Path("report.html").stat().st_size > 10_000
