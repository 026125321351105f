"""The views, from the recording of real programs to the end."""
from collections import Counter

import pytest

from harness import MS, PROGRAMS, Recording, build, calltime, run
from profiles import by_name, table

pytestmark = pytest.mark.sanitized

MUTUAL = PROGRAMS / "views" / "mutual.c"


def test_the_sums_hold_under_recursion():
    recording = Recording(build(MUTUAL), 101)
    assert "<Total>" in recording.result.stderr and "own cost" in recording.result.stderr
    total, *rows = recording.rows
    assert sum(row["wall_excl_ns"] for row in rows) == total["wall_incl_ns"]

    callers, callees, inclusive = Counter(), Counter(), Counter()
    for row in recording.view("callers"):
        assert row["attributed_wall_ns"] >= 0
        side = callers if row["role"] == "caller" else callees
        side[row["function_id"]] += row["attributed_wall_ns"]
        if row["role"] == "self":
            inclusive[row["function_id"]] = row["wall_incl_ns"]
    assert callers == callees == inclusive
    assert {row["name"]: row["calls"] for row in recording.view("callers", "-f", "odd")
            if row["role"] == "caller"} == {"main": 1, "even": 101}


@pytest.mark.timed
def test_startup_counts_a_nested_dlopen_once():
    source = PROGRAMS / "views" / "initializer.c"
    inner = build(source, "-shared", "-fPIC", "-DSLEEP_MS=150")
    outer = build(source, "-shared", "-fPIC", "-DSLEEP_MS=30", f'-DINNER="{inner}"')
    recording = Recording(build(MUTUAL, "-Wl,--no-as-needed", outer))
    total, *rows, before_main = recording.view("startup")
    libraries = {row["module"]: row["wall_incl_ns"] for row in rows if row["type"] == "init"}
    whole = next(row["wall_incl_ns"] for row in recording.rows
                 if row["type"] == "init" and row["module"] == str(outer))
    assert libraries[str(inner)] >= 140 * MS and libraries[str(outer)] >= 28 * MS
    assert libraries[str(outer)] + libraries[str(inner)] == whole
    assert sum(libraries.values()) == total["wall_incl_ns"] <= before_main["wall_incl_ns"] + 20 * MS
    assert (rows[1]["type"], rows[1]["name"]) == ("constructor", "prepare")


def test_diff_across_a_rebuild():
    Recording(build(MUTUAL), 10, output="old.db")
    Recording(build(MUTUAL, "-O0", "-no-pie"), 20, output="new.db")
    rows = by_name(table("diff", "old.db", "new.db"))
    assert (rows["even"]["old_calls"], rows["even"]["new_calls"]) == (11, 21)
    assert rows["usleep"]["change_calls"] == 0
    calltime("diff", "old.db", "new.db", "-f", "even", "--fail-above", "calls=90", status=1)
    calltime("diff", "old.db", "new.db", "-f", "even", "--fail-above", "calls=91")


def test_a_merge_feeds_every_view():
    one, two = (Recording(build(MUTUAL), depth, output=f"{depth}.db") for depth in (10, 20))
    calltime("merge", "-o", "calltime.db", one.path, two.path)
    merged = by_name(table("report"))
    assert merged["even"]["calls"] == 32
    for name in "even", "<Total>":
        assert merged[name]["wall_incl_ns"] == one[name]["wall_incl_ns"] + two[name]["wall_incl_ns"]
    assert "odd(n - 1)" in calltime("source", "--function", "even").stdout

    calltime("export", "--format", "pprof", "-o", "out.pb.gz")
    top = run("go", "tool", "pprof", "-top", "-unit=ns", "out.pb.gz").stdout
    assert "File: mutual\n" in top and f"of {merged['<Total>']['wall_incl_ns']}ns total" in top
