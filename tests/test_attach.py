import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import CALLTIME, MS, PROGRAMS, Saved, build, calltime, run
from machine import needs_attach, needs_io_uring, needs_root, needs_user_namespaces
from native import (NATIVE, callers, started, started_calltime, syscall_numbers, wait_until,
                    with_mock_folder)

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


@contextmanager
def awkward(*arguments, prefix=()):
    with started(*prefix, build(PROGRAMS / "attach" / "awkward.c"), *arguments) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        assert process.communicate(timeout=30)[0] == "done\n"


def attach_briefly(pid, *options, **run_options):
    return calltime("record", "-p", pid, "--duration", "0.1", *options, **run_options)


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def measured_pids():
    rows = Saved().view("report", "--by", "process")
    return {row["pid"] for row in rows if row["calls"]} - {None}


@pytest.mark.parametrize("scene",
                         ["leader_gone", pytest.param("uring_worker", marks=needs_io_uring)])
def test_threads_that_run_no_code_are_passed_over(scene):
    with awkward(scene) as process:
        threads = [int(tid) for tid in os.listdir(f"/proc/{process.pid}/task")]
        live = max(threads) if scene == "leader_gone" else process.pid
        before = code_and_guests(live)
        attach_briefly(process.pid)
        assert len(threads) == 2 and code_and_guests(live) == before
    assert Saved().calls("work") > 0


def test_a_blocking_write_is_not_cut_short():
    with awkward("long_write") as process:
        for _ in range(2):
            attach_briefly(process.pid)
            assert not code_and_guests(process.pid)[1]
            assert Saved()["long_write"]["partial_calls"] == 1


@needs_root
def test_a_seccomp_filter_is_obeyed():
    with awkward("filtered", *syscall_numbers("getrusage", "prctl", "madvise")) as process:
        attach_briefly(process.pid)
        assert not code_and_guests(process.pid)[1]
    assert Saved().calls("work") > 0


@pytest.mark.parametrize("name", ["memfd_create", "restart_syscall"])
def test_a_seccomp_filter_that_forbids_attaching(name):
    with awkward("filtered", *syscall_numbers(name)) as process:
        assert "seccomp filter" in attach_briefly(process.pid, status=125).stderr


@pytest.mark.parametrize("stop_first", [True, False])
def test_a_stopped_process_gets_its_code_back_and_stays_stopped(stop_first):
    def is_stopped():
        return "State:\tT" in Path(f"/proc/{process.pid}/status").read_text()

    def stop():
        process.send_signal(signal.SIGSTOP)
        wait_until(is_stopped)

    with service(arguments=["retry"]) as process:
        before = code_and_guests(process.pid)
        if stop_first:
            stop()
        with started_calltime("record", "-p", process.pid) as tool:
            assert "attached" in tool.stderr.readline()
            stop()
            tool.terminate()
            assert "detached" in tool.stderr.read()
        assert code_and_guests(process.pid) == before
        wait_until(is_stopped)
        process.send_signal(signal.SIGCONT)


@needs_user_namespaces
def test_libraries_and_children_in_another_pid_namespace():
    with awkward("late_arrivals", prefix=["unshare", "-Urpf", "--kill-child"]) as process, \
            started_calltime("record", "-p", *children_of(process.pid)) as tool:
        assert "attached" in tool.stderr.readline()
        process.stdin.write("\n")
        process.stdin.flush()
        assert tool.wait() == 0
    profile = Saved()
    assert profile.calls("child_work") == 1
    assert [row["calls"] for row in profile.rows if "cbrt" in row["name"]] == [1]


def test_a_kernel_that_lets_only_a_tracer_write_code():
    shim = build(PROGRAMS / "attach" / "force_ptrace.c", "-shared", "-fPIC")
    environment = {**os.environ, "LD_PRELOAD": str(shim)}
    assert "force_override" in calltime("doctor", env=environment, status=None).stdout
    calltime("--", build(NATIVE / "processes.c"), "work", env=environment)
    assert Saved().calls("step") == 3000
    with awkward("plain") as process:
        before = code_and_guests(process.pid)
        attach_briefly(process.pid, env=environment)
        assert code_and_guests(process.pid) == before
    assert Saved().calls("work") > 0


@needs_user_namespaces
def test_a_process_with_a_shadow_stack_is_refused():
    with awkward("plain") as process:
        status = f"/proc/{process.pid}/status"
        Path("status").write_text("\nx86_Thread_features:\tshstk\n" + Path(status).read_text())
        result = run("unshare", "-Urm", "sh", "-c", f'mount --bind status {status} && exec "$@"',
                     "sh", CALLTIME, "record", "-p", process.pid)
    assert result.returncode == 125 and "shadow stack" in result.stderr


def test_ticks_leave_nothing_behind():
    with awkward("plain") as process:
        before = Path(f"/proc/{process.pid}/maps").read_text()
        calltime("dtrace", "-qn", "profile-997 { @ = count(); } tick-100ms { exit(0); }", "-p",
                 process.pid)
        assert Path(f"/proc/{process.pid}/maps").read_text() == before


def test_several_processes():
    with awkward("plain") as first, awkward("plain") as second:
        result = attach_briefly(first.pid, "-p", second.pid, "-p", first.pid)
        assert "attached to 2 processes" in result.stderr
        assert measured_pids() == {first.pid, second.pid}
        attach_briefly(first.pid, "-p", 2**22 + 1, status=125)
        assert not code_and_guests(first.pid)[1] and not code_and_guests(second.pid)[1]


@pytest.mark.sanitized
def test_children_are_measured_or_named():
    with awkward("master") as process:
        workers = children_of(process.pid)
        message = attach_briefly(process.pid, "-q").stderr
        assert all(f"{pid} (awkward)" in message for pid in workers) and "--children" in message
        workers += children_of(workers[0]) + children_of(workers[1])
        assert "left out" not in attach_briefly(process.pid, "--children").stderr
        assert len(workers) == 3 and measured_pids() - {process.pid} == set(workers)
        assert not any(code_and_guests(pid)[1] for pid in [process.pid, *workers])
