"""What the tests of Ruby and Python share."""
import contextlib
import json
import signal
import subprocess
import sys

import pytest

from harness import CALLTIME, MS, ROOT, Recording, Saved, calltime, expected_calls, run

sys.path.append(str(ROOT / "bench"))
import in_step  # noqa: E402


def record_unchanged(*command, options=(), **run_options):
    """Records a command, whose output and status must be those that it has alone."""
    alone = run(*command, **run_options)
    recording = Recording(*command, options=options, status=alone.returncode, **run_options)
    assert recording.result.stdout == alone.stdout
    assert alone.stderr in recording.result.stderr
    return recording


def check_counts(interpreter, script, options=()):
    recording = record_unchanged(interpreter, script, options=options)
    assert recording.result.returncode == 0, recording.result.stderr
    expected = expected_calls(script)
    assert expected and {name: recording.calls(name) for name in expected} == expected
    check_total(recording)
    return recording


def check_total(recording):
    parts = sum(row["wall_excl_ns"] or 0 for row in recording.rows if row["type"] != "total")
    assert parts == recording["<Total>"]["wall_incl_ns"]


def check_sleeping_chain(recording, names, sleep):
    """Each function sleeps 100 ms and calls the next. The program prints how long all that took."""
    elapsed = int(recording.result.stdout.split()[-1])
    for sleeps, name in enumerate(reversed(names), 1):
        row = recording[name]
        assert row["calls"] == 1
        assert sleeps * 99 * MS <= row["wall_incl_ns"] <= elapsed - (3 - sleeps) * 99 * MS
        assert row["wall_excl_ns"] < 20 * MS
    assert recording[sleep]["calls"] == 3
    assert 297 * MS <= recording[sleep]["wall_excl_ns"] <= elapsed + MS
    assert recording[sleep]["cpu_excl_ns"] < 20 * MS


def check_cpu_times(command, rows):
    """The program prints `NAME TIME ms` for its methods; `rows` names the row of each. A machine's
    speed can change between two runs, so one pair of runs in four has to agree."""
    ratios = {name: [] for name in rows}
    for _ in range(4):
        alone = {line.split()[0]: float(line.split()[1]) * MS
                 for line in run(*command).stdout.splitlines()}
        recording = Recording(*command)
        for name, row in rows.items():
            ratios[name].append(recording[row]["cpu_incl_ns"] / alone[name])
        if all(any(0.65 < ratio < 1.5 for ratio in found) for found in ratios.values()):
            return
    raise AssertionError(f"reported times, to those alone: {ratios}")


def check_times_alone(interpreter, workload, names, **how):
    """Each function's CPU time is near that of the program alone, in two runs out of three. With
    the cost of its events left in, it would be two to five times as long."""
    runs = []
    for _ in range(3):
        runs.append(in_step.ratios(interpreter, workload, names, **how))
        if all(sum(0.6 < ratios[name] < 1.6 for ratios in runs) >= 2 for name in names):
            return
    raise AssertionError(f"reported times, to those alone: {runs}")


def stacks(recording):
    """Each call path, as a tuple of names."""
    folded = calltime("export", recording.path, "--format", "folded").stdout
    return {tuple(line.rsplit(" ", 1)[0].split(";")) for line in folded.splitlines()}


def callers(recording, name):
    return {stack[i - 1] for stack in stacks(recording)
            for i in range(1, len(stack)) if stack[i] == name}


def trace(script, *command):
    """The lines that a D script prints."""
    calltime("dtrace", "-q", "-o", "trace.txt", "-n", script, "-c", " ".join(map(str, command)))
    with open("trace.txt") as output:
        return output.read().strip().splitlines()


class Server:
    """A program that answers each line of its input with one line."""

    def __init__(self, process):
        self.process = process

    def ask(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().strip()

    def record(self, request):
        """The rows, by name, of a recording that is attached for one request."""
        command = CALLTIME, "record", "-p", str(self.process.pid), "-o", "attached.db"
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
            try:
                assert recorder.stderr.readline()
                self.ask(request)
            finally:
                recorder.send_signal(signal.SIGINT)
            summary = recorder.stderr.read()
        assert recorder.returncode == 0 and "was measured" not in summary, summary
        rows = json.loads(calltime("report", "attached.db", "--format", "json").stdout)
        return {row["name"]: row for row in rows}


@contextlib.contextmanager
def serving(*command):
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield Server(process)
        finally:
            process.kill()


def check_attach(server, probe, prefix=""):
    """A waiting program is measured from its first call on, and left with no hook, twice."""
    for _ in range(2):
        rows = server.record("work")
        assert rows[prefix + "step"]["calls"] == 2000
        assert rows[prefix + "tick"]["calls"] == 10
        assert rows[prefix + "serve"]["calls"] == 0
        assert rows[prefix + "serve"]["wall_incl_ns"] >= rows[prefix + "tick"]["wall_incl_ns"]
        assert server.ask("work") == "0"

    server.ask("spin")
    calltime("record", "-p", server.process.pid, "--duration", "0.5", "-o", "spin.db")
    assert prefix + "step" in calltime("report", "spin.db").stdout
    assert f"<- {prefix}step" in calltime("flow", "-p", server.process.pid, "--only", "*step",
                                          "--duration", "0.3", "--min-time", "1ns").stderr
    script = probe + " { trace(copyinstr(arg1)); exit(0); }"
    assert calltime("dtrace", "-qn", script, "-p", server.process.pid).stdout == "step\n"


def attach_briefly(server):
    calltime("record", "-p", server.process.pid, "--duration", "0.3")
    return Saved()


def check_stuck(server, waiter, deadlocked, its_callers):
    """No thread makes a call, and yet each shows where it is, and stays there."""
    for _ in range(2):
        saved = attach_briefly(server)
        assert callers(saved, deadlocked) == its_callers
        assert (saved[deadlocked]["calls"], saved[deadlocked]["partial_calls"]) == (0, 2)
        assert saved[deadlocked]["wall_incl_ns"] > 400 * MS
        assert saved[waiter]["wall_incl_ns"] > 200 * MS
        assert server.process.poll() is None


def check_thread_names(recording, *others):
    names = {row["name"] for row in recording.view("report", "--by", "thread")}
    assert names >= {"a name that is longer than the kernel's", "renamed by itself, café",
                     "renamed by another thread", *others}


def check_names_and_lines_after_an_attach(server, name):
    """A thread was named before the attach, and spins on the line that ends in "hot"."""
    calltime("record", "-p", server.process.pid, "--duration", "0.7")
    saved = Saved()
    threads = {row["name"] for row in saved.view("report", "--by", "thread", "--idle")}
    assert "a spinner whose name is longer than the kernel's" in threads
    lines = saved.view("source", "-f", name)
    assert max(lines, key=lambda line: line["cpu_ns"] or 0)["source"].endswith("# hot")


def check_awaits(recording, prefix=""):
    """`handle` awaits `quick` and then `slow`, 40 times. The program prints what they took."""
    in_handle, in_slow = map(int, recording.result.stdout.split())
    tree = recording.view("tree", "-f", prefix + "handle")
    for name, took in ("handle", in_handle), ("slow", in_slow):
        row = recording[prefix + name]
        assert row["suspended_ns"] + row["wall_incl_ns"] == pytest.approx(took, rel=0.1)
        assert row["suspended_ns"] > 4 * row["wall_incl_ns"]
        assert row["suspended_ns"] == sum(
            node["suspended_ns"] for node in tree if node["name"] == prefix + name)
    assert recording[prefix + "quick"]["suspended_ns"] < in_slow / 2
    lifetimes = [bucket for bucket in recording.view("dist", "-f", prefix + "handle")
                 if bucket["kind"] == "lifetime"]
    assert sum(bucket["count"] for bucket in lifetimes) == 40
    assert lifetimes[0]["to_ns"] > 100 * MS


def check_lines(recording, name):
    """The program prints the CPU time of the lines that end in "first", "second" and "third"."""
    took = [int(word) for word in recording.result.stdout.split()]
    rows = recording.view("source", "-f", name)
    found = [next(row["cpu_ns"] or 0 for row in rows if row["source"].endswith(" " + mark))
             for mark in ("first", "second", "third")]
    assert [ns / sum(found) for ns in found] == pytest.approx(
        [ns / sum(took) for ns in took], abs=0.15)
    assert sum(found) == pytest.approx(sum(took), rel=0.25)
    assert sum(found) > 0.9 * sum(row["cpu_ns"] or 0 for row in rows)
