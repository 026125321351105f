import json
import re
import socket
from pathlib import Path

import pytest

from harness import MS, WORKLOADS, build, calltime
from native import NATIVE, started_calltime

pytestmark = pytest.mark.sanitized


def arrows(text):
    return [
        match[1] for match in re.finditer(r"^ *\d+ .{39}  ( *(?:->|<-) .*)$", text, re.MULTILINE)
    ]


def tails(*options):
    return calltime("flow", *options, "--", build(NATIVE / "control.c"), "tails")


def test_entries_and_returns_are_indented():
    assert arrows(tails("--only", "tail_*").stderr) == [
        "-> tail_first", "  -> tail_middle", "    -> tail_last",
        "    <- tail_last", "  <- tail_middle", "<- tail_first"]


@pytest.mark.timed
def test_depth_and_min_time():
    assert arrows(tails("--only", "tail_*", "--depth",
                        "1").stderr) == ["-> tail_first", "<- tail_first"]
    long_calls = arrows(
        tails("--only", "afterwards", "--only", "tiny", "--min-time", "55ms").stderr)
    assert long_calls == ["-> afterwards", "<- afterwards"]


@pytest.mark.timed
def test_chrome_events_carry_times():
    assert tails("--format", "chrome", "-o", "trace.json").stderr == ""
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert sum(event["ph"] == "B" for event in events) == sum(event["ph"] == "E"
                                                              for event in events)
    begin, end = (event for event in events if event["name"] == "afterwards")
    times = end["args"]
    assert times["wall_incl_ns"] == pytest.approx((end["ts"] - begin["ts"]) * 1000, abs=2)
    assert times["wall_incl_ns"] >= 59 * MS > 3 * times["cpu_incl_ns"]
    assert times["wall_excl_ns"] < 30 * MS


@pytest.mark.timed
def test_min_time_changes_only_which_calls_are_shown():
    def returns(*options):
        tails("--format", "chrome", "-o", "trace.json", *options)
        events = json.loads(Path("trace.json").read_text())["traceEvents"]
        assert sum(1 if event["ph"] == "B" else -1 for event in events) == 0
        return [(event["name"], event["args"]) for event in events if event["ph"] == "E"
                and event["args"]["wall_incl_ns"] > 35 * MS and "tail" in event["name"]]

    filtered = returns("--min-time", "30ms")
    assert filtered and [name for name, _ in filtered] == [name for name, _ in returns()]
    for _, times in filtered:
        assert times["cpu_incl_ns"] < 20 * MS > times["wall_excl_ns"]


@pytest.mark.timed
def test_min_time_takes_short_callees_out_of_exclusive_time():
    calltime("flow", "--min-time", "20ms", "--format", "chrome", "-o", "trace.json", "--",
             build(NATIVE / "latency.c"), "steady")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    times, = (event["args"] for event in events if event["name"] == "main" and event["ph"] == "E")
    assert times["cpu_excl_ns"] < times["cpu_incl_ns"] / 3
    assert sum(event["name"] == "scan" for event in events) < 1000


@pytest.mark.timed
def test_entries_say_when_they_were_made():
    text = tails("--only", "tail_first", "--only", "afterwards").stderr
    first, later = map(float, re.findall(r"at (\d+\.\d{9}) s  -> ", text))
    assert first == 0 and later >= 0.039


def test_min_time_shows_a_call_that_is_stuck():
    with started_calltime("flow", "--min-time", "1ms", "--only", "linger", "--",
                          build(NATIVE / "processes.c"), "linger") as tool:
        assert "FUNCTION" in tool.stderr.readline()
        assert "-> linger" in tool.stderr.readline()
        tool.terminate()
        assert "<- linger (unfinished)" in tool.stderr.read()


def test_a_program_that_outruns_the_reader_waits():
    result = calltime("flow", "--only", "fib", "-o", "flow.txt", "--",
                      build(WORKLOADS / "fib.c", "-O2"), 24)
    text = Path("flow.txt").read_text()
    assert result.stdout == "46368\n"
    assert text.count("-> fib") == text.count("<- fib") == 150_049


def test_lines_come_while_the_program_runs_and_a_killed_call_is_marked():
    with started_calltime("flow", "--only", "linger", "--", build(NATIVE / "processes.c"),
                          "linger") as tool:
        assert "FUNCTION" in tool.stderr.readline()
        assert "-> linger" in tool.stderr.readline()
        tool.terminate()
        assert "<- linger (unfinished)" in tool.stderr.read()
        assert tool.wait() == 143


def test_a_command_that_cannot_start_keeps_an_earlier_file():
    Path("flow.txt").write_text("earlier")
    calltime("flow", "-o", "flow.txt", "--", "no-such-command", status=127)
    assert Path("flow.txt").read_text() == "earlier"


def test_the_output_name_takes_the_host():
    calltime("flow", "-o", "on-%h.txt", "--", "true")
    assert "-> exit" in Path(f"on-{socket.gethostname()}.txt").read_text()
