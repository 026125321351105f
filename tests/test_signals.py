"""A signal, or an output that fails, costs neither the program nor the profile."""
import os
import pty
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import CALLTIME, WORKLOADS, Saved, build, calltime, run
from machine import needs_attach
from native import NATIVE, started, started_calltime, wait_until

pytestmark = pytest.mark.sanitized
SIGNALS = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGTERM, signal.SIGHUP,
           signal.SIGINT, signal.SIGQUIT, signal.SIGVTALRM, signal.SIGIO, signal.SIGPWR,
           signal.SIGXCPU, signal.SIGABRT, signal.SIGWINCH, signal.SIGRTMIN + 3]


@contextmanager
def counting(*wrapper):
    with started_calltime("-q", "--", *wrapper, build(NATIVE / "count_signals.c"),
                          start_new_session=True) as tool:
        tool.stdout.readline()
        yield tool
        tool.stdin.close()
        assert tool.wait() == 0
    assert Saved().calls("main") >= 1


def received(tool):
    """Waits for the program to get a signal, and then long enough for a second one to follow."""
    numbers = []

    def ask():
        print(file=tool.stdin, flush=True)
        numbers.extend(map(int, tool.stdout.readline().split()))
        return numbers

    wait_until(ask)
    time.sleep(0.05)
    return ask()


@pytest.mark.parametrize("wrapper", [[], ["setsid"]], ids=["same group", "own group"])
def test_the_program_gets_each_signal_once(wrapper):
    with counting(*wrapper) as tool:
        for number in SIGNALS:
            for send in os.killpg, os.kill:
                send(tool.pid, number)
                assert received(tool) == [number], send


def test_a_signal_to_the_group_that_ends_the_program_keeps_the_profile():
    with started_calltime("--", build(NATIVE / "processes.c"), "linger",
                          start_new_session=True) as tool:
        tool.stdout.readline()
        os.killpg(tool.pid, signal.SIGUSR1)
        assert tool.wait() == 128 + signal.SIGUSR1
    assert Saved().calls("step") == 3000


def test_a_signal_that_the_program_sends_its_parent_does_not_come_back():
    assert calltime("--", "sh", "-c", "kill -USR1 $PPID; sleep 0.1; echo on").stdout == "on\n"


@needs_attach
def test_an_attached_recording_outlasts_other_signals_and_passes_none_on():
    with started(build(NATIVE / "count_signals.c")) as target:
        target.stdout.readline()
        with started("nohup", CALLTIME, "record", "-p", target.pid, start_new_session=True) as tool:
            assert "attached" in tool.stderr.readline()
            for number in signal.SIGUSR1, signal.SIGALRM, signal.SIGHUP:
                os.killpg(tool.pid, number)
            time.sleep(0.1)
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "\n"
            tool.terminate()
            assert tool.wait() == 0
    assert Saved().calls("fflush") == 1


def test_a_hangup_is_passed_on_when_calltime_controls_the_terminal():
    terminal, line = pty.openpty()
    with started("setsid", "--ctty", CALLTIME, "--", build(NATIVE / "processes.c"), "linger",
                 stdin=line, stderr=line) as tool:
        os.close(line)
        tool.stdout.readline()
        os.close(terminal)
        assert tool.wait(timeout=20) == 128 + signal.SIGHUP
    assert Saved().calls("step") == 3000


def fib():
    return build(WORKLOADS / "fib.c", "-O2")


def test_the_program_runs_on_when_the_reader_of_its_flow_has_gone():
    result = run("bash", "-c", '"$0" flow -- sh -c "$1 24 >result; exit 3" 2>&1 | head -1; '
                 'exit ${PIPESTATUS[0]}', CALLTIME, fib())
    assert result.returncode == 3 and "FUNCTION" in result.stdout
    assert Path("result").read_text() == "46368\n"


def test_the_program_runs_on_when_its_flow_cannot_be_written():
    result = calltime("flow", "-o", "/dev/full", "--", fib(), 24, status=125)
    assert result.stdout == "46368\n"
    assert "cannot write /dev/full: No space left" in result.stderr
