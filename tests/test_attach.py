import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import CALLTIME, MS, Saved, build, calltime, run
from machine import needs_attach, needs_user_namespaces
from native import NATIVE, callers, started, started_calltime, wait_until, with_mock_folder

pytestmark = needs_attach


@contextmanager
def service(*flags, arguments=()):
    with started(build(NATIVE / "service.c", *flags), *arguments) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        assert process.communicate(timeout=30)[0] == "failures 0\n"


def code_and_guests(pid):
    """The bytes of a process's code, and whether anything of calltime's is mapped."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        code = [os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                for start, end in re.findall(r"^(\w+)-(\w+) r-xp", maps, re.MULTILINE)]
    return code, "memfd:calltime" in maps


@pytest.mark.sanitized
@pytest.mark.timed
def test_attach_measures_and_puts_the_code_back():
    with service() as process:
        before = code_and_guests(process.pid)
        result = calltime("record", "-p", process.pid, "--duration", "0.3")
        assert code_and_guests(process.pid) == before
    assert f"attached to process {process.pid}" in result.stderr
    profile = Saved()
    assert callers(profile, "twice").keys() == {"plus_one"}
    assert profile.calls("plus_one") > 1000
    waiting = profile["await_input"]
    assert (waiting["calls"], waiting["partial_calls"]) == (0, 1)
    assert waiting["wall_incl_ns"] > 250 * MS > 10 * waiting["cpu_incl_ns"]


@pytest.mark.parametrize("flags, options", [([], []), ([], ["--time-all"]),
                                            ([], ["--instructions"]), (["-static"], [])], ids=str)
def test_attaching_again_and_again(flags, options):
    with service(*flags) as process:
        before = code_and_guests(process.pid)
        for _ in range(6):
            calltime("record", "-p", process.pid, "--duration", "0.03", *options)
        assert code_and_guests(process.pid) == before


def test_ctrl_c_detaches():
    with service() as process, started_calltime("record", "-p", process.pid) as tool:
        assert "attached" in tool.stderr.readline()
        assert "in it already" in calltime("record", "-p", process.pid, "-o", "2.db",
                                           status=125).stderr
        time.sleep(0.1)
        tool.send_signal(signal.SIGINT)
        assert tool.wait() == 0
    assert Saved().calls("plus_one") > 0


@pytest.mark.parametrize("whole_group", [False, True])
@pytest.mark.parametrize("delay", [0.005, 0.015, 0.03, 0.06, 0.2])
def test_the_target_runs_on_if_calltime_is_killed(delay, whole_group):
    # Killing both of calltime's processes at once can cost a stopped thread an EINTR.
    with service(arguments=["retry"] * whole_group) as process, \
            started_calltime("record", "-p", process.pid, start_new_session=True) as tool:
        time.sleep(delay)
        (os.killpg if whole_group else os.kill)(tool.pid, signal.SIGKILL)
        tool.stderr.read()
        assert whole_group or not code_and_guests(process.pid)[1]


def test_the_target_may_end_first():
    with service() as process, started_calltime("record", "-p", process.pid) as tool:
        tool.stderr.readline()
        time.sleep(0.1)
        process.stdin.write("\n")
        process.stdin.flush()
        assert tool.wait() == 0
    assert Saved().calls("exit") == 1
    assert int(run("sqlite3", "calltime.db", "SELECT user_ns FROM runs").stdout) > 0


def test_flow_attaches():
    with service() as process:
        result = calltime("flow", "-p", process.pid, "--only", "nanosleep", "--duration", "0.3")
    assert "<- nanosleep" in result.stderr


@pytest.mark.sanitized
def test_refusals_say_what_to_do():
    assert "no such process" in calltime("record", "-p", 2**22 + 1, status=125).stderr
    with service(arguments=["retry"]) as process, \
            started("strace", "-e", "none", "-p", process.pid) as tracer:
        wait_until(
            lambda: f"TracerPid:\t{tracer.pid}" in Path(f"/proc/{process.pid}/status").read_text())
        message = calltime("record", "-p", process.pid, status=125).stderr
        assert f"traced by process {tracer.pid}; detach" in message
        tracer.terminate()
    assert not Path("calltime.db").exists()


@pytest.mark.parametrize("scope, advice", [(1, "`calltime --`"), (2, "as root"), (3, "reboot")])
@needs_user_namespaces
def test_yama_is_named_as_the_cause(scope, advice):
    # From a user namespace of its own, calltime is refused a process outside.
    prefix = with_mock_folder("/proc/sys/kernel", f"mkdir yama && echo {scope} >yama/ptrace_scope")
    with service() as process:
        result = run(*prefix, CALLTIME, "record", "-p", process.pid)
    assert result.returncode == 125
    assert f"ptrace_scope is {scope}" in result.stderr and advice in result.stderr
