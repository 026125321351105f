"""Latencies, against the program's own clock. conftest.py checks each row's invariants."""
import os
import shutil
import signal
import statistics
import time

import pytest
from pytest import approx

from harness import MS, PROGRAMS, WORKLOADS, Recording, Saved, build, calltime, run
from machine import needs_perf
from native import NATIVE, clocked, own_cost, scene, started, started_calltime

pytestmark = pytest.mark.timed

LONG = 1 << 20  # an octave of `dist` starts here


def calls_from(recording, name, least_ns):
    return sum(row["count"] for row in recording.view("dist", "--function", name)
               if row["kind"] == "inclusive" and row["from_ns"] >= least_ns)


def test_each_rare_slow_call_is_counted_once():
    recording = scene("latency.c", "rare")
    handle, seen = recording["handle"], clocked(recording)["handle"]
    assert handle["timed_calls"] < handle["calls"] / 10
    assert handle["max_ns"] == approx(max(seen), rel=0.1)
    # The program's clock also sees the moments when it was preempted just outside the call.
    assert 13 <= calls_from(recording, "handle", LONG) <= len(seen)
    assert calls_from(recording, "handle", 0) == handle["calls"]
    assert handle["mean_ns"] * handle["calls"] == approx(handle["wall_incl_ns"], rel=0.01)
    assert handle["p50_ns"] < 2000


@pytest.mark.parametrize("options", [[], ["--watch", "dispatch"]], ids=["default", "watched"])
def test_a_slow_call_does_not_bear_the_cost_of_the_quick_ones(options):
    recording = scene("latency.c", "dense", options=options)
    seen, = clocked(recording)["dispatch"]
    napping, = (call for call in recording.view("slow", "--function", "dispatch")
                if call["cause"] == "nap")
    assert napping["wall_ns"] == approx(seen, rel=0.1)
    assert recording["dispatch"]["max_ns"] >= napping["wall_ns"]


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", [1, 2, pytest.param(3, marks=needs_perf)],
                         ids=["sleeps", "many calls", "one call"])
def test_long_calls_are_found_while_the_recorder_is_stopped(kind):
    with started_calltime("record", "--", build(NATIVE / "latency.c"), "stalls", kind) as recorder:
        recorder.stdout.readline()
        while recorder.poll() is None:
            time.sleep(0.002)
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(0.02)
            recorder.send_signal(signal.SIGCONT)
        seen = recorder.stdout.readlines()
    profile = Saved()
    assert profile["serve"]["timed_calls"] < profile["serve"]["calls"] / 10
    # One may be cut in two by a stop that comes in the middle of a poll.
    assert 9 <= calls_from(profile, "serve", LONG) <= len(seen) + 1
    calls = profile.view("slow", "--function", "serve")
    if kind != 2:
        assert sum(call["wait_reason"] == "sleep" if kind == 1 else call["cause"] == "lookup"
                   for call in calls) >= 7


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", PROGRAMS / "python/rare_slow_call.py"],
    ["/usr/bin/ruby", "--disable-gems", PROGRAMS / "ruby/rare_slow_call.rb"],
    ["java", "-cp", ".", "RareSlowCall"],
], ids=["python", "ruby", "java"])
def test_a_rare_slow_method(command):
    if not shutil.which("javac" if command[0] == "java" else command[0]):
        pytest.skip(f"there is no {command[0]}")
    if command[0] == "java":
        run("javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", PROGRAMS / "java/RareSlowCall.java",
            check=True)
    recording = Recording(*command)
    name, = (row["name"] for row in recording.rows if "handle" in row["name"]
             and (row["calls"] or 0) >= 120_000)
    seen = clocked(recording)["handle"]
    assert recording[name]["timed_calls"] < recording[name]["calls"] / 2
    assert recording[name]["max_ns"] == approx(max(seen), rel=0.2)
    assert 6 <= calls_from(recording, name, LONG // 2) <= len(seen)
    causes = [call["cause"] or "" for call in recording.view("slow", "--function", name)]
    assert sum("lookup" in cause for cause in causes) >= 6


def test_percentiles_follow_calls_that_grow():
    recording = scene("latency.c", "growing", "0", "3000")
    scan, seen = recording["scan"], clocked(recording)
    assert scan["timing"] == "estimated" and scan["timed_calls"] < scan["calls"] / 10
    assert scan["p50_ns"] == approx(seen["p50"][0], rel=0.15)
    assert scan["p90_ns"] == approx(seen["p90"][0], rel=0.15)
    assert "300,000 calls, estimated from" in calltime("dist", "--function", "scan").stdout
    assert "~" in calltime("report", "-f", "scan", "--columns", "p999").stdout.splitlines()[5]


def test_tail_calls_do_not_lengthen_a_timed_call():
    # The machine may change its speed after the calibration, so the middle of five runs counts.
    ratios = [recording["ends_by_jump"]["p50_ns"] / recording["ends_by_return"]["p50_ns"]
              for recording in (scene("latency.c", "tails") for _ in range(5))]
    assert statistics.median(ratios) == approx(1, abs=0.25)


def test_a_time_that_is_small_beside_the_cost_is_marked_and_not_zero():
    recording = scene("latency.c", "copies")
    copy, = (row for row in recording.rows if row["name"].startswith(("mem", "__mem"))
             and (row["calls"] or 0) >= 1010)
    assert copy["timing"] == "estimated"
    assert copy["p50_ns"] > 0 and copy["wall_excl_ns"] >= 1010 / 2


def test_timing_every_call_of_a_tiny_function_is_marked():
    recording = Recording(build(WORKLOADS / "fib.c", "-O2"), 28, options=["--time-all"])
    fib = max(recording.named("fib"), key=lambda row: row["calls"] or 0)
    assert fib["timing"] == "estimated"
    assert fib["p50_ns"] > 0 and fib["calls"] / 2 < fib["cpu_incl_ns"] < own_cost(recording)


@pytest.mark.parametrize("name", ["waits_for_child", "waits_for_thread"])
def test_a_wait_for_slowed_work_is_as_long_as_that_work(name):
    recording = scene("latency.c", name, options=["--time-all"])
    work = recording["many_calls"]["wall_incl_ns"]
    waits = max((row for row in recording.rows if row["name"] in ("wait4", "pthread_join")),
                key=lambda row: row["wall_incl_ns"])
    cost = own_cost(recording)
    assert cost > 2 * work
    assert waits["wall_incl_ns"] == approx(work, abs=cost / 5)
    assert waits["max_ns"] == waits["wall_incl_ns"]


def test_a_wait_does_not_lose_the_cost_in_a_thread_that_had_ended():
    recording = scene("latency.c", "waits_for_sleeper", options=["--time-all"])
    assert recording["pthread_join"]["wall_incl_ns"] > 80 * MS


def test_a_wait_for_an_unknown_party_says_so():
    recording = scene("latency.c", "waits_on_pipe", options=["--time-all"])
    read = max(recording.named("read"), key=lambda row: row["wall_incl_ns"])
    assert read["timing"] == "estimated"
    assert "Some waits may be for" in recording.result.stderr


def test_waiting_for_a_processor_in_hooks_is_taken_out():
    def share_one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    with started("sh", "-c", "while :; do :; done", preexec_fn=share_one_processor):
        recording = scene("latency.c", "many_calls", options=["--time-all"],
                          preexec_fn=share_one_processor)
    row, total = recording["many_calls"], recording["<Total>"]
    used, system, elapsed = map(int, run(
        "sqlite3", recording.path, "SELECT user_ns + sys_ns, sys_ns, elapsed_ns FROM runs"
    ).stdout.split("|"))
    # Nearly all of the CPU time is the hooks', and so is nearly all of the waiting.
    assert row["wall_incl_ns"] - row["cpu_incl_ns"] < (elapsed - used) / 3
    assert total["sys_incl_ns"] <= system
