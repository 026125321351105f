"""Following processes, and keeping the profile whatever happens to them or to calltime."""
import os
import resource
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import CALLTIME, MS, Recording, Saved, build, calltime, run
from machine import needs_user_namespaces
from native import NATIVE, callers, scene, started_calltime, syscall_numbers, wait_until


def program(*flags):
    return build(NATIVE / "processes.c", *flags)


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [[], ["-static"], ["-static-pie"], ["-no-pie"]], ids=str)
def test_fork_vfork_spawn_and_exec_are_followed(flags):
    recording = Recording(program(*flags), "family")
    assert recording.result.stdout == "child 0\n" * 4
    assert callers(recording, "work") == {"family": 2, "main": 4}
    assert recording.calls("step") == 6 * 3000
    assert recording.calls("family") == 1
    assert len({row["pid"] for row in recording.view("report", "--by", "process")} - {None}) == 5


def test_execs_share_their_stubs_and_keep_the_names_of_their_code():
    recording = Recording("sh", "-c", "cat /proc/self/maps; echo next; cat /proc/self/maps; true")
    stubs = []
    for maps in recording.result.stdout.split("next\n"):
        code = [line.split(maxsplit=5) for line in maps.splitlines() if " r-xp " in line]
        assert {"cat", "libc.so.6"} <= {Path(fields[-1]).name for fields in code}
        stubs.append({fields[4] for fields in code if "calltime-stubs" in fields[-1]})
    assert stubs[0] & stubs[1]
    assert recording.calls("__libc_start_main") == 3


def test_stubs_that_do_not_fit_in_a_file_are_copied():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    recording = Recording("true", preexec_fn=limit_files)
    assert recording.calls("__libc_start_main") == 1


def test_shell_wrappers_are_followed():
    Path("wrapper").write_text(
        f"#!/bin/sh\n{program()} work | cat\nenv -i {program('-static')} work\n")
    Path("wrapper").chmod(0o755)
    assert Recording("./wrapper").calls("step") == 6000


def test_the_program_sees_its_own_environment_signals_and_descriptors():
    script = ("env; grep -E '^(Sig(Blk|Ign)|TracerPid)' /proc/self/status; "
              "ls /proc/self/fd; ulimit -n; cat")
    command = ["sh", "-c", script]
    assert Recording(*command, input="typed").result.stdout == run(*command, input="typed").stdout


def test_a_program_with_its_own_malloc():
    own = build(NATIVE / "own_malloc.c")
    recording = Recording(own)
    assert recording.result.stdout == run(own).stdout
    assert recording["malloc"]["calls"] == int(recording.result.stdout.split()[1])


def test_a_child_that_outlives_its_parent_runs_on():
    recording = scene("processes.c", "outlive")
    Path("go on").touch()
    wait_until(Path("finished").exists)
    assert "outlived the program" in recording.result.stderr


@pytest.mark.parametrize("how, status", [("_exit", 3), ("abort", 134), ("segfault", 139),
                                         (signal.SIGTERM, 143), (signal.SIGKILL, 137)])
@pytest.mark.timed
def test_an_abrupt_end_loses_nothing(how, status):
    recording = scene("processes.c", "die", how if isinstance(how, str) else int(how),
                      status=status)
    assert recording.calls("step") == 3000
    assert recording["die"]["wall_incl_ns"] >= 78 * MS
    assert recording["die"]["cpu_incl_ns"] >= 30 * MS
    assert recording["main"]["max_ns"] >= 78 * MS


@pytest.mark.timed
def test_a_call_that_is_killed_while_it_spins_has_its_cpu_time():
    with started_calltime("--", program(), "spin_until_killed") as tool:
        pid = int(tool.stdout.readline())
        wait_until(lambda: int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) > 200 * MS)
        os.kill(pid, signal.SIGKILL)
        assert tool.wait() == 137
    assert Saved()["spin_until_killed"]["user_excl_ns"] > 120 * MS


@pytest.mark.sanitized
@pytest.mark.parametrize("to_group", [True, False], ids=["ctrl-c", "sigterm"])
def test_a_signal_ends_the_program_and_keeps_the_profile(to_group):
    def default_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with started_calltime("--", program(), "linger", start_new_session=True,
                          preexec_fn=default_interrupt) as tool:
        tool.stdout.readline()
        if to_group:
            os.killpg(tool.pid, signal.SIGINT)
        else:
            tool.terminate()
        assert tool.wait() == (130 if to_group else 143)
    assert Saved().calls("step") == 3000


def test_the_program_runs_on_if_calltime_is_killed():
    with started_calltime("--", program(), "linger") as tool:
        tool.stdout.readline()
        tool.kill()
        tool.wait()
        Path("go on").touch()
        assert tool.stdout.read() == "done 0\n"


def test_exhausted_shared_memory_is_reported():
    recording = scene("processes.c", "live_threads", options=["--memory-limit", "2"])
    assert "ran out of shared memory" in recording.result.stderr


def test_a_full_disk_keeps_the_earlier_profile():
    Recording("true")
    earlier = Path("calltime.db").read_bytes()
    # The limit is lowered only once the program runs, since shared memory counts as a file too.
    with started_calltime("--", program(), "linger") as tool:
        tool.stdout.readline()
        run("prlimit", f"--pid={tool.pid}", "--fsize=8192")
        Path("go on").touch()
        output, errors = tool.communicate()
    assert (tool.returncode, output) == (125, "done 0\n")
    assert "calltime.db" in errors.splitlines()[-1]
    assert Path("calltime.db").read_bytes() == earlier
    assert sorted(os.listdir()) == ["calltime.db", "go on"]


def test_a_thousand_live_threads():
    recording = scene("processes.c", "live_threads")
    assert recording.calls("step") == 3_000_000
    assert len(recording.view("report", "--by", "thread")) == 1 + 1001


def test_short_threads_reuse_memory_and_share_a_row():
    recording = scene("processes.c", "short_threads", 20_000, options=["--memory-limit", "48"])
    assert recording.calls("short_thread") == 20_000
    assert len(recording.view("report", "--by", "thread")) < 2100


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(8))
def test_a_program_that_scribbles_on_the_segment(seed):
    result = calltime("--", program(), "scribble", seed, status=None)
    assert result.returncode in (137, 139)
    assert "DAMAGED" in result.stderr
    assert Saved()["<Total>"]["wall_incl_ns"] >= 0


@pytest.mark.timed
def test_generated_code_is_named_as_such():
    recording = scene("processes.c", "generated")
    assert recording["<generated code>"]["calls"] is None
    assert recording["<generated code>"]["cpu_excl_ns"] > recording["generated"]["cpu_excl_ns"]
    assert "cannot be counted" in recording.result.stderr


def test_a_program_that_confines_itself():
    recording = scene("processes.c", "sandbox")
    assert recording.result.stdout == "confined\n"
    assert recording.calls("step") == 3000


def test_a_limit_on_address_space():
    result = run("prlimit", f"--as={256 << 20}", "--", program(), "work")
    recording = Recording(*result.args)
    assert recording.calls("step") == 3000


def test_a_debugger_keeps_its_child():
    recording = Recording("gdb", "-nx", "-batch", "-ex", "run", "--args", program(), "work",
                          options=["--only", "libc"])
    assert "exited normally" in recording.result.stdout


def test_calltime_can_profile_itself():
    recording = Recording(CALLTIME, "-o", "inner.db", "--", program(), "work")
    assert recording.calls("recording_start") == 1
    assert Saved("inner.db").calls("step") == 3000


@pytest.mark.skipif(not shutil.which("gofmt"), reason="needs Go")
def test_go_runs_unchanged_and_is_said_to_be_uncounted():
    recording = Recording("sh", "-c", "gofmt", input="package  main\n")
    assert recording.result.stdout == "package main\n"
    assert "written in Go ran, whose calls cannot be counted" in recording.result.stderr


def test_data_between_code_segments_stays_writable():
    recording = Recording(build(NATIVE / "split_code.c"))
    assert (recording.result.stdout, recording.calls("far_away")) == ("3\n", 2)


@pytest.mark.sanitized
def test_a_shim_is_left_out_unless_native_code_is_wanted():
    Path("shim").write_text(f"#!/bin/sh\n{program()} work\nexec /usr/bin/python3 -c 'abs(1)'\n")
    Path("shim").chmod(0o755)
    recording = Recording("./shim")
    assert [row["name"] for row in recording.rows if "libc" in (row["module"] or "")] == []
    assert recording.calls("abs") == 1
    assert "--native keeps it" in recording.result.stderr
    assert Recording("./shim", options=["--native"]).calls("step") == 3000


def confined(*flags):
    return build(NATIVE / "confined.c", *flags)


EVERYTHING = "2\nchild 0\n"


@pytest.mark.sanitized
@pytest.mark.parametrize("options", [[], ["--time-all"], ["--instructions"]], ids=str)
def test_an_allow_list_of_only_the_programs_own_calls(options):
    run("strace", "-f", "-o", "calls", confined(), "with_deny_list")
    names = set(re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.MULTILINE))
    numbers = syscall_numbers("futex", *names - {"prctl"})
    recording = Recording(confined(), "with_allow_list", *numbers, options=options)
    assert recording.result.stdout == EVERYTHING
    assert (recording.calls("step"), recording.calls("dlopen")) == (3000, 1)
    assert "its seccomp filter forbids memfd_create" in recording.result.stderr


def test_an_exec_is_followed_under_a_filter_that_allows_it():
    numbers = syscall_numbers("getrusage", "sched_yield", "getppid", "prctl", "kill", "faccessat",
                              "restart_syscall", "clock_gettime")
    recording = Recording(confined(), "with_deny_list", *numbers)
    assert recording.result.stdout == EVERYTHING
    assert (recording.calls("step"), cube_roots(recording)) == (4000, 1)


def cube_roots(recording):
    return sum(row["calls"] or 0 for row in recording.rows if "cbrt" in row["name"])


def test_a_d_script_cannot_break_a_filter():
    numbers = " ".join(syscall_numbers("timer_create", "getuid", "process_vm_readv"))
    script = "pid$target::work:entry, profile-997 { @[uid] = count(); } END { trunc(@); }"
    result = calltime("dtrace", "-qn", script, "-c", f"{confined()} with_deny_list {numbers}")
    assert result.stdout.strip() == EVERYTHING.strip()


@needs_user_namespaces
@pytest.mark.parametrize("name, times", [("forks_in_namespace", 1), ("in_namespaces", 2)])
def test_other_pid_namespaces_are_followed(name, times):
    recording = Recording(confined(), name)
    assert recording.result.stdout.count("child 0") == 2 * times
    assert (recording.calls("step"), cube_roots(recording)) == (4000 * times, times)
    pids = {row["pid"] for row in recording.view("report", "--by", "process")} - {None}
    assert len(pids) == 1 + 2 * times


def test_a_shadow_stack_is_refused_and_noted():
    recording = Recording(confined(), "shadow_stack")
    assert (recording.result.stdout, recording.calls("step")) == ("-1\n", 1000)
    assert "asked for a shadow stack" in recording.result.stderr


@pytest.mark.parametrize("limit, flags", [(8 << 20, 1), (8 << 20, 3), (8 << 20, 7), (65536, 3)])
@needs_user_namespaces
def test_mlockall_does_what_it_does_alone(limit, flags):
    # In a user namespace not even root may pass the limit.
    command = "unshare", "-U", "prlimit", f"--memlock={limit}", confined(), "lock", flags
    assert Recording(*command).result.stdout == run(*command).stdout


@pytest.mark.parametrize("without_perf", [False, True])
def test_many_live_children_with_few_descriptors(without_perf):
    prefix = [program(), "without_perf"] * without_perf
    result = run(*prefix, "prlimit", "--nofile=256", CALLTIME, "--", confined("-static"),
                 "live_children")
    assert result.returncode == 0, result.stderr
    assert Saved().calls("step") == 150_000


def test_a_library_that_a_static_program_opens():
    assert cube_roots(Recording(confined("-static"), "load_library")) == 1
    stripped = Recording(confined("-static", "-s"), "load_library")
    assert re.search(r"libm.so.6\s+were\s+not\s+counted", stripped.result.stderr)


@pytest.mark.sanitized
@pytest.mark.parametrize("options", [[], ["--interval", "0.02"]], ids=str)
def test_large_trees_that_end_together_are_all_harvested(options):
    # There are more of them than the workers take at once.
    Recording("sh", "-c", "bash -c 'echo $((6 * 7))' & " * 8 + "wait", options=options,
              output="shells.db")
    with closing(sqlite3.connect("shells.db")) as db:
        trees = db.execute(
            "SELECT count(*), sum(calls * (f.name = '__libc_start_main')) FROM contexts c"
            " JOIN functions f ON f.id = c.function JOIN threads t ON t.id = c.thread"
            " JOIN processes p ON p.id = t.process WHERE p.name = 'bash' GROUP BY p.id").fetchall()
    assert [(contexts > 1000, starts) for contexts, starts in trees] == [(True, 1)] * 8


def test_wait_follows_a_daemon_to_its_end():
    recording = Recording(confined(), "daemonize", options=["--wait"])
    assert recording.calls("step") == 1000
    assert "outlived" not in recording.result.stderr


def test_ctrl_c_ends_the_wait_for_a_daemon():
    with started_calltime("--wait", "--", "sh", "-c", f"{program()} linger &") as tool:
        tool.stdout.readline()
        tool.terminate()
        assert tool.wait() == 0
        Path("go on").touch()
    assert Saved().calls("step") == 3000


@pytest.mark.timed
def test_the_program_runs_on_at_once_if_calltime_is_killed_while_it_plans(tmp_path):
    def is_waiting_for_a_plan():
        children = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()
        return any("libc.so" in maps and "memfd:calltime" in maps
                   for maps in (Path(f"/proc/{pid}/maps").read_text() for pid in children))

    with started_calltime("--", "echo", "ran",
                          env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)}) as tool:
        wait_until(is_waiting_for_a_plan)
        # It is left as a zombie, which still seems to exist.
        os.kill(tool.pid, signal.SIGKILL)
        killed = time.monotonic()
        assert tool.stdout.read() == "ran\n"
        assert time.monotonic() - killed < 3


def test_a_child_does_not_take_inherited_stubs_for_a_library():
    result = Recording(build(NATIVE / "fork_while_loading.c")).result
    assert result.stdout == "done\n"
    assert "memfd" not in result.stderr
