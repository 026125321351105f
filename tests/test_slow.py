"""`calltime slow` and `record --watch`."""
import csv
import gzip
import io
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import MS, PROGRAMS, ROOT, Recording, Saved, build, calltime
from native import NATIVE, clocked, scene

pytestmark = pytest.mark.sanitized


@pytest.fixture
def rare(tmp_path_factory):
    return scene("latency.c", "rare", output=tmp_path_factory.mktemp("rare") / "calltime.db")


@pytest.mark.timed
def test_it_names_the_cause_of_each_slow_call(rare):
    calls = rare.view("slow", "--function", "handle")
    assert calls == sorted(calls, key=lambda call: -call["wall_ns"])
    assert calls[0]["wall_ns"] == approx(rare["handle"]["max_ns"], rel=0.001)
    assert {call["stack"][-2] for call in calls} == {"main"}
    assert len({call["tid"] for call in calls}) == 1

    napping, = (call for call in calls if call["cause"] == "nap")
    assert napping["path"][:3] == ["handle", "nap", "usleep"]
    assert napping["blocked_ns"] > 29 * MS > 10 * napping["cpu_ns"]
    assert napping["wait_reason"] == "sleep"
    assert 24 * MS < napping["wait_ns"] <= max(clocked(rare)["handle"]) * 1.05
    looking = [call for call in calls if call["cause"] == "lookup"]
    assert len(looking) >= 10
    assert 4 <= sum(call["start_ns"] < napping["start_ns"] for call in looking) <= len(looking) - 4
    assert max(call["cpu_ns"] or 0 for call in looking) > MS


@pytest.mark.timed
def test_text_shows_a_slow_moment_once(rare):
    text = calltime("slow", rare.path).stdout
    assert text.startswith("handle\n300,000 calls: p50 ~")
    assert "called from main" in text and re.search("`-(nap|lookup)", text)
    assert not {"main", "usleep"} & set(text.splitlines())
    nap = calltime("slow", rare.path, "-f", "nap").stdout
    assert nap.startswith("nap\n1 call: ") and re.search(r"WAIT\n.* sleep\n(.*\n)+It slept \d", nap)


def test_csv_has_what_json_has(rare):
    rows = list(csv.DictReader(io.StringIO(calltime("slow", rare.path, "--format", "csv").stdout)))
    calls = rare.view("slow")
    assert calls and [(int(row["wall_ns"]), row["stack"]) for row in rows] == [
        (call["wall_ns"], ";".join(call["stack"])) for call in calls]
    assert "main" not in {call["name"] for call in calls}
    assert rare.view("slow", "--top", "2") == calls[:2]


def test_mine_gives_the_time_of_libraries_to_their_callers(rare):
    call, = rare.view("slow", "--mine", "--function", "nap")
    assert [frame["name"] for frame in call["tree"]] == ["nap"]
    assert call["wait_reason"] == "sleep"
    assert "usleep" not in {call["name"] for call in rare.view("slow", "--mine")}


def test_merging_keeps_each_run_s_calls(rare):
    other = scene("latency.c", "rare", output="other.db")
    calltime("merge", "-o", "both.db", rare.path, other.path)
    naps = Saved("both.db").view("slow", "--function", "nap")
    assert sorted((call["run"], call["wall_ns"]) for call in naps) == [
        (run, one.view("slow", "--function", "nap")[0]["wall_ns"])
        for run, one in enumerate([rare, other])]
    assert all(call["path"][:2] == ["nap", "usleep"] and call["wait_reason"] == "sleep"
               for call in naps)


def test_an_older_profile_has_none():
    Path("old").write_bytes(
        gzip.decompress((ROOT / "tests/saved/3aa4eb0/native.db.gz").read_bytes()))
    assert Saved("old").view("slow") == []
    assert "No slow call was kept" in calltime("slow", "old").stdout


def test_watching_times_every_call_and_keeps_short_ones():
    recording = scene("latency.c", "growing", "10", "500",
                      options=["--watch", "sca?", "--watch", "absent"])
    scan = recording["scan"]
    assert scan["timed_calls"] == scan["calls"] == 300_000
    assert all(row["timed_calls"] < 100_000 for row in recording.named("by_value"))
    calls = recording.view("slow", "--function", "scan")
    assert len(calls) == 16
    assert calls[0]["wall_ns"] == approx(scan["max_ns"], rel=0.001)
    assert calls[-1]["wall_ns"] >= scan["p999_ns"] * 0.9
    assert "--watch 'absent'" in recording.result.stderr
    assert "--watch 'sca?'" not in recording.result.stderr


def test_a_watched_call_has_its_wait_however_short():
    recording = Recording(build(PROGRAMS / "waits/planted.c"), "brief", options=["--watch", "doze"])
    calls = recording.view("slow", "--function", "doze")
    assert len(calls) == 16
    assert all("sleep" in {wait["reason"] for wait in call["waits"]} for call in calls[8:])


@pytest.mark.timed
def test_watching_a_method():
    script = ROOT / "tests/programs/python/rare_slow_call.py"
    recording = Recording("/usr/bin/python3", script, options=["--watch", "handle"])
    assert recording["handle"]["timed_calls"] == 120_000 > 2 * recording["lookup"]["timed_calls"]
    assert recording["handle"]["max_ns"] == approx(max(clocked(recording)["handle"]), rel=0.5)


def test_memory_is_bounded_and_a_delay_leaves_earlier_calls_out():
    recording = Recording(build(NATIVE / "times.c"), "phases", options=["--delay", "600ms"])
    calls = recording.view("slow", "--function", "steady", "--function", "warm_up")
    assert {call["name"] for call in calls} == {"steady"}
    assert len(calls) <= 16
    assert all(0 <= call["start_ns"] <= recording["main"]["wall_incl_ns"] * 1.5 for call in calls)
