"""The tables, on profiles whose numbers are known."""
import csv
import fcntl
import io
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata

import pytest

from harness import CALLTIME, MS, calltime
from profiles import Profile, by_name, refusal, sample, table

pytestmark = pytest.mark.sanitized

VIEWS = [["report"], ["report", "--sections"], ["report", "--unmeasured"],
         ["report", "--by", "thread"], ["dist"], ["callers"], ["tree"], ["startup"],
         ["diff", "calltime.db", "calltime.db"]]
AWKWARD = ["\x1b[2Jwipe\x07", "two\nlines", "\x9b31m", "abc\u202edef", "=cmd|' /C calc'!A0", "+1",
           " @SUM(1)", 'a,"b";c', "函数" * 60, "std::vector<int>::" * 30 + "at", ""]


@pytest.fixture(autouse=True)
def profile(scratch_directory, monkeypatch):
    for name in "COLUMNS", "NO_COLOR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    sample().save()


def text(*arguments, **options):
    return calltime(*arguments, **options).stdout


def awkward_profile():
    p = Profile()
    library = p.module("/lib/\x1b]0;x\x07.so")
    parent = p.call(None, p.function("lib\x1b", library, type="init"), 1, 0)
    for name in AWKWARD:
        function = p.function(name, inclusive=[5], exclusive=[5], refusal=name[:30])
        p.call(parent, function, 12_345_678_901, 1, thread=0)
    p.thread(7, AWKWARD[0])
    p.add("notes", run=0, text=AWKWARD[0])
    p.rows["runs"][0]["command"] = " ".join(AWKWARD)
    p.save()


def on_terminal(*arguments, columns=80, **env):
    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    child = subprocess.Popen([CALLTIME, *arguments], stdout=writer, env={**os.environ, **env})
    os.close(writer)
    output = b""
    with open(reader, "rb", buffering=0) as screen, pytest.raises(OSError):
        while True:
            output += screen.read(65536)
    assert child.wait() == 0
    return output.decode().replace("\r\n", "\n")


def test_report_has_the_keys_of_the_contract():
    rows = table("report")
    assert [row["name"] for row in rows[:3]] == ["<Total>", "nanosleep", "parse"]
    assert rows[1].items() >= {
        "type": "func", "module": "/lib/libc.so.6", "name": "nanosleep", "calls": 3,
        "wall_excl_ns": 300 * MS, "wall_incl_ns": 300 * MS, "cpu_excl_ns": MS, "cpu_incl_ns": MS,
        "user_excl_ns": 0, "user_incl_ns": 0, "sys_excl_ns": MS, "sys_incl_ns": MS,
        "p50_ns": 100 * MS, "p99_ns": 100 * MS, "max_ns": 100 * MS, "timing": "measured",
        "instructions": None}.items()
    assert rows[0]["type"] == "total" and rows[0]["wall_incl_ns"] == 577 * MS
    named = by_name(rows)
    assert named["parse"]["wall_incl_ns"] == 190 * MS and named["parse"]["calls"] == 14
    assert named["blob"]["calls"] is None and named["memset"]["timing"] == "estimated"
    assert "never_ran" not in named


def test_report_as_text():
    output = text("report")
    assert re.search(r"^ +14 +120 ms +20\.8% +190 ms +32\.9% .* app +parse$", output, re.M)
    assert re.search(r"^7,000 +~45\.0 ms .* memset$", output, re.M) and "~ estimated" in output
    assert "own cost, 25.0 ms" in output and "2 functions could not be measured" in output
    assert "JIT-compiled code was not counted." in output and "INSTRUCTIONS" not in output


def test_every_column_sorts():
    for key in table("report")[0]:
        values = [row[key] for row in table("report", "--sort", key)[1:]]
        known = [value for value in values if value is not None]
        rising = key == "line" or any(isinstance(value, str) for value in known)
        assert values[:len(known)] == sorted(known, reverse=not rising), key
    assert "P90" in text("report", "--sort", "p90")


@pytest.mark.parametrize("group, expected", [
    ("module", {"libc.so.6": (345, 345), "app": (232, 577)}),
    ("thread", {"worker-1": (320, 320), "main": (207, 207), "kid": (50, 50)}),
    ("process", {"app": (527, 527), "kid": (50, 50)}),
    ("run", {"/usr/bin/app --fast": (577, 577)})])
def test_report_by(group, expected):
    rows = table("report", "--by", group)[1:]
    assert {row["name"]: (row["wall_excl_ns"] / MS, row["wall_incl_ns"] / MS)
            for row in rows} == expected
    assert {row["type"] for row in rows} == {group}


def test_choosing_rows_and_columns():
    assert len(table("report", "--top", "2")) == 3
    assert "6 more rows" in text("report", "-n2")
    assert list(by_name(table("report", "-f", "eval", "-f", "m*"))) == [
        "<Total>", "memset", "eval(int, char const*)", "main"]
    assert table("report", "--columns", "name,calls", "-n", "1")[1] == {"name": "nanosleep",
                                                                        "calls": 3}


def test_one_thread_has_only_the_latencies_that_are_its_own():
    rows = by_name(table("report", "--thread", "work*"))
    assert rows["<Total>"]["wall_incl_ns"] == 320 * MS and "parse" not in rows
    assert rows["memset"]["calls"] == 2000 and rows["memset"]["p50_ns"] is None
    assert rows["nanosleep"]["p50_ns"] == 100 * MS
    assert list(by_name(table("tree", "--process", "200"))) == ["<Total>", "child"]


def test_instructions_and_namesakes():
    p = Profile()
    for source, count in ("/a/x.c", 700), ("/a/y.c", 300):
        p.call(None, p.function("helper", source=source, line=3, instructions=count), 1, count)
    p.save()
    assert [row["instructions"] for row in table("report")] == [1000, 700, 300]
    assert re.search(r"INSTRUCTIONS.*helper \(x\.c:3\).*helper \(y\.c:3\)", text("report"), re.S)


def test_unmeasured():
    assert [(row["name"], row["reason"], row["wall_excl_ns"])
            for row in table("report", "--unmeasured")] == [
        ("blob", "data in its code", 7 * MS), ("never_ran", "shorter than a jump", None)]
    assert re.search(r"in its code\n.*\n +7.00 ms +app +blob\n", text("report", "--unmeasured"))
    assert "calltime report 'a b.db' --unmeasured" in text("report", sample().save("a b.db"))


def managed_profile():
    p = sample()
    p.call(0, p.function("String", type="obj-new", inclusive=[900], exclusive=[900]), 1, 1)
    p.call(0, p.function("GC", type="gc"), 2, 8)
    p.save()


def test_sections():
    managed_profile()
    rows = table("report", "--sections", "--top", "2")
    assert [(row["section"], row["pid"], row["name"], row["value"]) for row in rows] == [
        ("count", 100, "memset", 7000), ("count", 100, "parse", 14),
        ("count", None, "<Total>", 7029),
        ("elapsed", 100, "GC", 8 * MS), ("elapsed", 100, "String", MS),
        ("exclusive", 100, "nanosleep", 300 * MS), ("exclusive", 100, "parse", 120 * MS),
        ("exclusive", None, "<Total>", 586 * MS),
        ("inclusive", 100, "worker", 320 * MS), ("inclusive", 100, "nanosleep", 300 * MS)]
    assert len(re.findall(r"^PID +TYPE +NAME +\w+$", text("report", "--sections"), re.M)) == 4


def test_dist():
    managed_profile()
    assert re.findall(r"^\S+, (\S+, \w+)", text("dist"), re.M) == [
        "func, main", "func, parse", "func, eval", "func, nanosleep", "func, memset",
        "obj-new, String"]
    assert table("dist")[0]["name"] == "String"
    output = text("dist", "--function", "memset")
    assert "libc.so.6, func, memset (estimated)" in output
    assert "100 timed calls out of 7,000" in output
    assert "value  ------------- Distribution ------------- count" in output
    assert re.search(r"^ +8 \| {41}0 .*\n +16 \|@{40} 100 .*\n +32 \| {41}0 ", output, re.M)
    assert [(row["kind"], row["from_ns"], row["to_ns"], row["count"])
            for row in table("dist", "-f", "parse") if row["count"]] == [
        ("exclusive", 512, 1024, 14), ("inclusive", 512, 1024, 10),
        ("inclusive", 16384, 32768, 3), ("inclusive", 2**26, 2**27, 1)]


def test_callers_under_recursion():
    assert [(row["role"], row["name"][:4], row["calls"], row["attributed_wall_ns"] / MS)
            for row in table("callers", "-f", "parse")] == [
        ("caller", "eval", 4, 0), ("caller", "main", 10, 190), ("self", "pars", 14, 120),
        ("callee", "eval", 6, 40), ("callee", "mems", 5000, 30)]
    assert re.search(r"<Total>\n.*\* main\n.*parse\n", text("callers", "-f", "main"))


def test_tree():
    assert [line[line.index("-", 10) - 1:] for line in
            text("tree", "-f", "eval").splitlines()[2:5]] == [
        "`-eval(int, char const*)", "`-parse", "`-memset"]
    rows = table("tree", "--depth", "2", "--clock", "cpu")
    assert [(row["depth"], row["name"]) for row in rows] == [
        (0, "<Total>"), (1, "main"), (2, "parse"), (2, "blob"), (1, "child"), (1, "worker"),
        (2, "memset"), (2, "nanosleep")]
    assert list(by_name(table("tree", "--top", "3"))) == ["<Total>", "worker", "nanosleep", "main"]


def test_a_deep_tree_keeps_its_names_in_view():
    p, parent = Profile(), None
    for depth in range(40):
        parent = p.call(parent, p.function(f"level{'_' * 50}{depth}"), 1, 1)
    p.save()
    output = on_terminal("tree", NO_COLOR="1")
    assert re.findall(r"`-level.*_(\d+)$", output, re.M) == [str(depth) for depth in range(40)]


def test_startup_counts_a_nested_dlopen_once():
    p = Profile()
    outer, inner = p.module("/lib/libouter.so"), p.module("/lib/libinner.so")
    library = p.call(None, p.function("libouter.so", outer, type="init"), 1, 0)
    p.call(library, p.function("quick", outer), 1, 2)
    loader = p.call(p.call(library, p.function("loads", outer), 1, 10), p.function("dlopen"), 1, 3)
    p.call(p.call(loader, p.function("libinner.so", inner, type="init"), 1, 0),
           p.function("slow", inner), 1, 40)
    p.save()
    assert [(row["type"], row["name"], row["wall_incl_ns"] / MS) for row in table("startup")] == [
        ("total", "<Total>", 55), ("init", "libinner.so", 40), ("constructor", "slow", 40),
        ("init", "libouter.so", 15), ("constructor", "loads", 13), ("constructor", "quick", 2),
        ("before-main", "<Before main>", 90)]
    assert re.search(r"15\.0 ms .* <1 more>\n\nTime before main.*: 90\.0 ms",
                     text("startup", "--top", "1"))


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_csv_holds_what_json_does(view):
    def cell(value):
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    rows = list(csv.DictReader(io.StringIO(text(*view, "--format", "csv"))))
    assert rows and rows == [{key: cell(row[key]) for key in row} for row in table(*view)]


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_names_stay_text(view):
    awkward_profile()
    outputs = {form: text(*view, "--format", form) for form in ("text", "csv", "json")}
    for output in outputs.values():
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|two\nlines", output)
    for row in csv.reader(io.StringIO(outputs["csv"])):
        assert not any(field.lstrip().startswith(("=", "+", "@")) for field in row)


def test_json_keeps_names_whole():
    awkward_profile()
    assert set(AWKWARD) < set(by_name(table("report")))


@pytest.mark.parametrize("columns", [70, 80, 132])
def test_text_fits_the_terminal(columns):
    awkward_profile()
    for view in VIEWS:
        for line in on_terminal(*view, columns=columns, NO_COLOR="1").splitlines():
            width = sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)
            assert width <= columns, (view, line)


def test_colour_is_only_for_a_terminal():
    assert "\x1b[" in on_terminal("report")
    assert "\x1b" not in on_terminal("report", NO_COLOR="1") + text("report")


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_a_profile_in_which_nothing_ran(view):
    Profile().save()
    assert text(*view)
    assert all(row["type"] in ("total", "before-main") for row in table(*view))


@pytest.mark.parametrize("view", ["report", "dist", "callers", "tree"])
def test_a_pattern_that_matches_nothing(view):
    assert "no function matches 'prase'; did you mean 'parse'?" in refusal(view, "-f", "prase")


def test_a_thread_that_matches_nothing():
    assert "no thread matches '9'" in refusal("report", "--thread", "9")
    assert "no process matches 'x'" in refusal("tree", "--process", "x", "--thread", "main")
