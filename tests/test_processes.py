"""Following processes, and keeping the profile whatever happens to them or to calltime."""
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from harness import CALLTIME, MS, Recording, Saved, build, calltime, run
from native import NATIVE, callers, scene, started_calltime, wait_until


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
    recording = Recording("gofmt", input="package  main\n")
    assert recording.result.stdout == "package main\n"
    assert "were not counted" in recording.result.stderr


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
