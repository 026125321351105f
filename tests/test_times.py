"""Times, against the program's own clock."""
import os
import resource
import subprocess

import pytest
from pytest import approx

from harness import CALLTIME, MS, WORKLOADS, Recording, Saved, build, run
from machine import needs_perf, needs_user_namespaces
from native import NATIVE, callers, clocked, scene, with_mock_folder

pytestmark = pytest.mark.timed


def check_sums(recording):
    total, *rows = sorted(recording.rows, key=lambda row: row["type"] != "total")
    for clock in "wall", "cpu", "user", "sys":
        assert sum(row[f"{clock}_excl_ns"] for row in rows) == total[f"{clock}_incl_ns"]
    for row in rows:
        assert 0 <= row["cpu_excl_ns"] <= row["wall_excl_ns"] <= row["wall_incl_ns"]
        assert row["wall_incl_ns"] <= total["wall_incl_ns"]
        assert row["user_incl_ns"] + row["sys_incl_ns"] == row["cpu_incl_ns"]


def record_under(wrapper, *arguments):
    result = run(*wrapper, CALLTIME, *arguments)
    assert result.returncode == 0, result.stderr
    recording = Saved()
    recording.result = result
    return recording


def without_perf(*arguments):
    return record_under([build(NATIVE / "processes.c"), "without_perf"], *arguments)


@pytest.mark.sanitized
def test_user_system_and_blocked_time_without_perf():
    recording = without_perf("--", build(NATIVE / "times.c"), "kinds")
    check_sums(recording)
    for name, (seen,) in clocked(recording).items():
        assert recording[name]["wall_incl_ns"] == approx(seen, rel=0.15)
    spins, reads, faults = recording["spins"], recording["reads"], recording["faults"]
    assert spins["cpu_incl_ns"] == approx(200 * MS, rel=0.15)
    assert spins["user_excl_ns"] > 130 * MS
    assert reads["sys_incl_ns"] > 150 * MS > 5 * reads["sys_excl_ns"]
    assert faults["sys_excl_ns"] > faults["user_excl_ns"]
    assert recording["sleeps"]["cpu_incl_ns"] < 20 * MS
    assert "spin_ms" in run(CALLTIME, "source", "--function", "spins").stdout


@needs_perf
def test_both_sources_give_instructions_as_many_samples():
    def samples(recording):
        return sum(row["samples"] or 0 for row in recording.view("disasm", "--function", "spins"))

    command = build(NATIVE / "times.c"), "kinds"
    with_perf = samples(Recording(*command))
    assert with_perf > 300
    assert samples(without_perf("--", *command)) == approx(with_perf, rel=0.4)


def test_a_loop_that_only_calls_keeps_the_time_of_its_calls():
    def time_alone():
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        run(program)
        return (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before) * 1e9

    program = build(WORKLOADS / "threads.c")
    assert Recording(program)["work"]["cpu_incl_ns"] > 0.3 * min(time_alone() for _ in range(3))


def record_beside_a_rival(*command, options=()):
    def share_one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    with subprocess.Popen(["sh", "-c", "while :; do :; done"],
                          preexec_fn=share_one_processor) as rival:
        try:
            return Recording(*command, options=options, preexec_fn=share_one_processor)
        finally:
            rival.kill()


def test_code_that_is_not_counted_keeps_its_wait_for_a_processor():
    row = record_beside_a_rival(build(NATIVE / "times.c"), "shares",
                                options=["--skip", "heavy", "--skip", "light"])["heavy"]
    assert row["calls"] is None and row["wall_excl_ns"] > 1.3 * row["cpu_excl_ns"]


def test_waiting_for_a_processor_is_wall_time():
    recording = record_beside_a_rival(build(NATIVE / "times.c"), "kinds")
    for name in "spins", "reads":
        assert recording[name]["wall_incl_ns"] == approx(clocked(recording)[name][0], rel=0.1)
        assert recording[name]["wall_incl_ns"] > 1.3 * recording[name]["cpu_incl_ns"]
        assert recording[name]["cpu_incl_ns"] == approx(200 * MS, rel=0.15)


@pytest.mark.parametrize("options, timing", [([], "estimated"), (["--time-all"], "measured")])
def test_tiny_functions_get_their_shares(options, timing):
    recording = scene("times.c", "shares", options=options)
    light, heavy = recording["light"], recording["heavy"]
    check_sums(recording)
    assert light["calls"] == heavy["calls"] == 600_000
    # On a slow machine the clock's own cost can be enough of `light` to make that an estimate.
    assert heavy["timing"] == timing
    assert (light["timed_calls"] == 600_000) == (timing == "measured")
    assert 2 < heavy["cpu_excl_ns"] / light["cpu_excl_ns"] < 4.5
    assert 0.6 < (heavy["cpu_excl_ns"] +
                  light["cpu_excl_ns"]) / clocked(recording)["both"][0] <= 1.05


@pytest.mark.parametrize("options", [[], ["--time-all"]], ids=str)
def test_the_cost_of_hooks_is_taken_out(options):
    recording = scene("times.c", "nothing_but_calls", options=options)
    query = "SELECT user_ns + sys_ns, overhead_ns FROM runs"
    used, overhead = map(int, run("sqlite3", recording.path, query).stdout.split("|"))
    assert recording["nothing_but_calls"]["cpu_incl_ns"] < 0.6 * used
    assert overhead > 0.4 * used
    assert "own cost" in recording.result.stderr


def test_a_tiny_function_that_once_blocks_gets_that_time():
    recording = scene("times.c", "rare_block",
                      options=["--only", "mostly_tiny", "--only", "rare_block"])
    tiny, caller = recording["mostly_tiny"], recording["rare_block"]
    assert tiny["timing"] == "estimated"
    assert tiny["wall_excl_ns"] > 0.6 * clocked(recording)["blocked"][0]
    assert tiny["cpu_excl_ns"] < 50 * MS < caller["cpu_excl_ns"]


def test_code_without_hooks_appears_under_its_own_name():
    recording = without_perf("--skip", "spins", "--", build(NATIVE / "times.c"), "kinds")
    assert recording["spins"]["calls"] is None
    assert recording["spins"]["timing"] == "estimated"
    assert recording["spins"]["cpu_excl_ns"] == approx(200 * MS, rel=0.25)
    assert callers(recording, "spins") == {"kinds": None}


@needs_user_namespaces
def test_times_where_the_kernel_does_not_trust_the_tsc():
    recording = record_under(with_mock_folder("/sys/devices/system/clocksource"), "--",
                             build(NATIVE / "times.c"), "latencies")
    assert recording["timed"]["wall_incl_ns"] == approx(sum(clocked(recording)["timed"]), rel=0.1)


def test_percentiles():
    recording = scene("times.c", "latencies")
    seen = sorted(clocked(recording)["timed"])
    assert recording["timed"]["p50_ns"] == approx(seen[10], rel=0.05)
    assert recording["timed"]["max_ns"] == approx(seen[-1], rel=0.05)


def test_sampling_interrupts_no_system_call():
    recording = without_perf("--", build(NATIVE / "times.c"), "no_interruptions")
    assert recording.result.stdout == "interrupted 0\n"


def test_no_update_is_lost_between_threads():
    assert callers(scene("times.c", "contended"), "empty") == {"hammer": 4_000_000}


@pytest.mark.sanitized
def test_past_the_context_limit_counts_are_exact_and_time_keeps_its_place():
    exact = scene("times.c", "many_contexts", output="exact.db")
    limited = scene("times.c", "many_contexts", options=["--context-limit", "1"])
    check_sums(limited)
    assert "calling contexts" in limited.result.stderr
    for name in "branch_a", "branch_b", "busy_leaf":
        assert callers(limited, name) == callers(exact, name)
    for name, (seen,) in clocked(limited).items():
        assert limited[name]["cpu_incl_ns"] == approx(seen, rel=0.5)


@pytest.mark.sanitized
def test_delay_interval_and_duration():
    times = build(NATIVE / "times.c")
    result = run(CALLTIME, "-o", "at%n.db", "--delay", "600ms", "--interval", "0.15", "--", times,
                 "phases")
    assert result.returncode == 0, result.stderr
    first, second = Saved("at1.db"), Saved("at2.db")
    assert not second.named("warm_up")
    assert 0 < first.calls("steady") < second.calls("steady") < 24
    assert second.calls("main") == 0 < second["main"]["wall_incl_ns"]
    assert 0 < Recording(times, "phases", options=["--duration", "0.7"]).calls("steady") < 24


def test_startup_counts_each_library_once():
    source = NATIVE / "constructors.c"

    def library(ms, *flags):
        return build(source, "-shared", "-fPIC", f"-DSLEEP_MS={ms}", *flags)

    linked, inner = library(30), library(100, "-s")
    outer = library(60, f'-DNESTED="{inner}"')
    recording = Recording(build(source, "-Wl,--no-as-needed", linked), outer)
    rows = recording.view("startup")
    cost = {row["module"]: row["wall_incl_ns"] for row in rows if row["type"] == "init"}
    assert rows[0]["wall_incl_ns"] == sum(cost.values())
    assert 29 * MS <= cost[str(linked)] and 99 * MS <= cost[str(inner)]
    assert 59 * MS <= cost[str(outer)] < 160 * MS
    assert "slow_constructor" in {row["name"] for row in rows if row["type"] == "constructor"}
    assert {row["module"] for row in recording.rows if row["type"] == "init"} == set(cost)
