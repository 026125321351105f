"""diff, merge and export. The gate of diff and the choice of runs have suites of their own."""
import gzip
import json
import os
import re
import socket
from pathlib import Path

import pytest

from harness import MS, calltime, run
from profiles import Profile, by_name, refusal, sample, table

pytestmark = pytest.mark.sanitized


@pytest.fixture(autouse=True)
def profiles(scratch_directory):
    sample().save()
    rebuilt = sample(parse_ms=160, parse_calls=24, program="/opt/v2/app-2", build_id="99")
    rebuilt.rows["functions"][-1]["name"] = "infant"
    rebuilt.save("new.db")


def diff(*options, old="calltime.db", new="new.db"):
    return table("diff", old, new, *options)


def test_diff_matches_by_name_across_a_rebuild():
    rows = diff()
    assert [(row["name"], row["status"], row["change_wall_excl_ns"] / MS) for row in rows[:5]] == [
        ("<Total>", "changed", 60), ("parse", "changed", 60), ("child", "removed", -50),
        ("infant", "added", 50), ("main", "changed", 0)]
    assert rows[1].items() >= {"old_calls": 14, "new_calls": 28, "change_calls": 14,
                               "change_calls_pct": 100, "change_wall_excl_pct": 50,
                               "change_p99_ns": 60 * MS, "change_instructions": None}.items()
    assert rows[3]["change_calls_pct"] is None and rows[3]["old_p50_ns"] is None
    assert by_name(rows)["nanosleep"]["status"] == "same"
    output = calltime("diff", "calltime.db", "new.db").stdout
    assert re.search(r"120 ms +180 ms +\+60\.0 ms +\+50\.0% +\+14 .* parse\n", output)
    assert re.search(r"-50\.0 ms +-100\.0% +-1 .* child\n.* new .* infant\n", output)


def test_diff_keeps_namesakes_apart_and_follows_clones():
    for path, order, clone in ("a.db", 1, "scan.isra.0"), ("b.db", -1, "scan.constprop.0"):
        p = Profile()
        for source, calls in [("x.c", 5), ("y.c", 900)][::order]:
            p.call(None, p.function("helper", source=f"/{path}/{source}"), calls, 1)
        for module, calls in [("one.py", 3), ("two.py", 70)][::order]:
            p.call(None, p.function("<module>", p.module(f"/{path}/{module}")), calls, 1)
        p.call(None, p.function(clone), 2, 1)
        p.save(path)
    assert [row["status"] for row in diff(old="a.db", new="b.db")] == ["same"] * 6


@pytest.mark.parametrize("options, culprits", [
    (["--fail-above", "calls=100"], []),
    (["--fail-above", "calls=99.9%"], ["parse"]),
    (["--fail-above", "wall_excl_ns=10"], ["parse"]),
    (["--fail-above", "wall_excl=20", "--min-share", "50"], []),
    (["--fail-above", "sys_excl=0", "--fail-above", "p99=50"], []),
    (["--fail-above", "wall_excl=0", "--function", "main"], []),
    (["--fail-above", "calls=0", "--function", "infant"], ["infant"])])
def test_fail_above(options, culprits):
    result = calltime("diff", "calltime.db", "new.db", *options, status=int(bool(culprits)))
    assert re.findall(r" of (\S+) grew", result.stderr) == culprits


def test_an_improvement_passes():
    calltime("diff", "new.db", "calltime.db", "--fail-above", "calls=0")


@pytest.mark.parametrize("options, cause", [
    (["--fail-above", "calls"], "COLUMN=PERCENT"), (["--fail-above", "calls=nan"], "COLUMN="),
    (["--fail-above", "calls=1,5"], "COLUMN=PERCENT"), (["--fail-above", "name=1"], "cannot be"),
    (["--fail-above", "cals=1"], "did you mean 'calls'"), (["-f", "zzz"], "no function matches"),
    (["-o", "new.db"], "would replace"), (["third.db"], "two profiles")])
def test_trouble_in_diff_is_not_a_regression(options, cause):
    assert cause in refusal("diff", "calltime.db", "new.db", *options, status=2)


def test_a_limit_on_what_was_not_measured_does_not_pass():
    result = calltime("diff", "calltime.db", "new.db", "--fail-above", "instructions=1", status=2)
    assert "record both with --instructions" in result.stderr


def test_merge_adds_exactly_and_keeps_origins():
    sample(parse_ms=300, host="beta", program="/other/place/app").save("beta.db")
    calltime("merge", "-o", "all.db", "calltime.db", "beta.db")
    one, two, both = (by_name(table("report", path))
                      for path in ("calltime.db", "beta.db", "all.db"))
    assert len(table("report", "all.db")) == len(one)
    for name, row in both.items():
        for key in "calls", "wall_excl_ns", "wall_incl_ns", "user_incl_ns", "timed_calls":
            assert row[key] == (one[name][key] and one[name][key] + two[name][key])
    assert [(row["from_ns"], row["count"]) for row in table("dist", "all.db", "-f", "parse")
            if row["count"] and row["kind"] == "inclusive"] == [
        (512, 20), (16384, 6), (2**26, 1), (2**28, 1)]
    assert (both["parse"]["min_ns"], both["parse"]["max_ns"]) == (1000, 300 * MS)
    assert [(row["run"], row["host"], row["wall_excl_ns"] / MS)
            for row in table("report", "all.db", "--by", "run")[1:]] == [
        (1, "beta", 777), (0, "alpha", 577)]


def test_merge_keeps_builds_apart_and_says_so():
    calltime("merge", "-o", "all.db", "calltime.db", sample(build_id="99", start=1).save("new.db"))
    assert len(table("report", "all.db", "-f", "parse")[1:]) == 2
    assert "different builds of /usr/bin/app" in calltime("report", "all.db").stdout


def test_merge_adds_instructions_only_if_all_runs_have_them():
    p = sample()
    p.rows["functions"][0]["instructions"] = 40
    p.add("instructions", function=0, address=0x1000, samples=2, executed=40)
    p.save("first.db")
    p.rows["runs"][0]["host"] = "beta"
    calltime("merge", "-o", "all.db", "first.db", p.save("second.db"))
    assert by_name(table("report", "all.db"))["main"]["instructions"] == 80
    assert run("sqlite3", "all.db", "SELECT samples, executed FROM instructions").stdout == "4|80\n"
    calltime("merge", "-o", "all.db", "all.db", sample(start=1).save())
    assert by_name(table("report", "all.db"))["main"]["instructions"] is None
    assert "only some of the merged runs" in calltime("report", "all.db").stdout


def test_an_output_name_is_a_pattern():
    calltime("merge", "-o", "%h-%p-100%%-%x.db", "calltime.db")
    assert any(re.fullmatch(rf"{re.escape(socket.gethostname())}-\d+-100%-%x\.db", name)
               for name in os.listdir())


def pprof(*options):
    result = run("go", "tool", "pprof", "-unit=ms", *options, "out.pb.gz")
    assert result.returncode == 0 and not result.stderr, result.stderr
    return result.stdout


def test_pprof_reads_its_export():
    calltime("export", "--format", "pprof", "--label", "service=api", "-o", "out.pb.gz")
    assert gzip.decompress(Path("out.pb.gz").read_bytes())
    top = pprof("-top")
    rows = re.findall(r"^ +(\d+)ms .*% +(\d+)ms +\S+% +(.*)$", top, re.M)
    assert {name: (int(flat) * MS, int(whole) * MS) for flat, whole, name in rows} == {
        row["name"]: (row["wall_excl_ns"], row["wall_incl_ns"]) for row in table("report")[1:]}
    assert "File: app\nBuild ID: 0123abcd" in top
    assert re.search(r"^ +2000.* memset$", pprof("-top", "-unit=", "-sample_index=calls",
                                                 "-tagfocus=thread=worker-1"), re.M)
    raw = pprof("-raw")
    assert "service:[api]" in raw and "host:[alpha]" in raw and "/lib/libc.so.6 feedbeef" in raw


@pytest.mark.parametrize("inclusive, key", [("no", "wall_excl_ns"), ("yes", "wall_incl_ns")])
def test_callgrind_annotate_reads_its_export(inclusive, key):
    calltime("export", "--format", "callgrind", "-o", "out")
    result = run("callgrind_annotate", f"--inclusive={inclusive}", "--threshold=100", "--auto=no",
                 "--show=Wall", "out")
    assert result.returncode == 0 and not result.stderr, result.stderr
    rows = re.findall(r"^ *([\d,]+) \(.*%\) +[^:\n]+:(.*) \[.*\]$", result.stdout, re.M)
    read = {name: int(value.replace(",", "")) for value, name in rows if name != "<Total>"}
    assert read == {row["name"]: row[key] for row in table("report")[1:]}


def folded(*options):
    lines = calltime("export", "--format", "folded", *options).stdout.splitlines()
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def test_folded_stacks():
    assert folded()["main;parse;eval(int, char const*);parse;memset"] == 30 * MS
    assert sum(folded("-o", "-").values()) == 577 * MS
    assert folded("--clock", "cpu", "--thread", "101")["worker;nanosleep"] == MS
    p = Profile()
    p.call(p.call(None, p.function("a;b\nc"), 1, 0), p.function("String", type="obj-new"), 1, 2)
    assert folded(p.save()) == {"a:b\\x0ac;[obj-new] String": 2 * MS}


def replay(profile, frames):
    """Checks the rules of an evented profile, and gives the time at the top of each stack."""
    assert (profile["type"], profile["unit"]) == ("evented", "nanoseconds")
    stack, times, now = [], {}, profile["startValue"]
    for event in profile["events"]:
        assert now <= event["at"] <= profile["endValue"] and event["type"] in "OC"
        if event["at"] > now:
            key = ";".join(frames[frame]["name"] for frame in stack)
            times[key] = times.get(key, 0) + event["at"] - now
        now = event["at"]
        if event["type"] == "O":
            stack.append(event["frame"])
        else:
            assert stack.pop() == event["frame"]
    assert not stack
    return times


def test_speedscope_holds_the_same_stacks():
    document = json.loads(calltime("export", "--format", "speedscope").stdout)
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames, (whole, *threads) = document["shared"]["frames"], document["profiles"]
    assert frames[0] == {"name": "main", "file": "/src/app.c", "line": 9}
    assert replay(whole, frames) == folded()
    assert len(threads) == 3 and threads[0]["name"] == "worker-1 (thread 101)"
    assert replay(threads[0], frames) == folded("--thread", "101")


def test_a_failed_export_loses_nothing():
    Path("out").write_text("earlier")
    assert "No such file" in refusal("export", "missing.db", "--format", "folded", "-o", "out")
    assert "would replace" in refusal("export", "--format", "folded", "-o", "./calltime.db",
                                      status=2)
    assert "did you mean 'pprof'" in refusal("export", "--format", "prof", status=2)
    assert "KEY=VALUE" in refusal("export", "--format", "pprof", "--label", "x", status=2)
    assert Path("out").read_text() == "earlier"
    assert sorted(os.listdir()) == ["calltime.db", "new.db", "out"]
