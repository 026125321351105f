"""Python programs. CALLTIME_TEST_PYTHON names an interpreter other than the system's."""
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import HAZARDS, MS, PROGRAMS, ROOT, WORKLOADS, Recording, build, calltime, run
from machine import needs_attach
from managed import (attach_briefly, callers, check_attach, check_awaits, check_counts,
                     check_lines, check_names_and_lines_after_an_attach, check_sleeping_chain,
                     check_stuck, check_thread_names, check_times_alone, check_total,
                     record_unchanged, serving, trace)

PYTHON = Path(os.environ.get("CALLTIME_TEST_PYTHON", "/usr/bin/python3"))
SCRIPTS = PROGRAMS / "python"


def holds(condition):
    return run(PYTHON, "-c", f"import sys, importlib.util; assert {condition}").returncode == 0


def need_gevent():
    if not holds("importlib.util.find_spec('gevent')"):
        pytest.skip("this Python has no gevent")


def build_with_headers(source):
    folder = run(PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout
    return build(SCRIPTS / source, f"-I{ROOT / 'src'}", f"-I{folder.strip()}")


def test_layout_matches_the_headers():
    program = build_with_headers("layout.c")
    assert run(program).returncode == 0


@pytest.mark.sanitized
@pytest.mark.timed
def test_sleeping_chain():
    recording = Recording(PYTHON, SCRIPTS / "chain.py")
    check_sleeping_chain(recording, ["func_a", "func_b", "func_c"], "time.sleep")
    assert recording["func_a"]["module"] == str(SCRIPTS / "chain.py")
    assert recording.calls("print") == 4
    assert not recording.named("_PyEval_EvalFrameDefault") and not recording.named("malloc")


def test_generator_hazard():
    check_counts(PYTHON, HAZARDS / "generator_resume.py")


def test_thread_names():
    check_thread_names(Recording(PYTHON, SCRIPTS / "thread_names.py"), "MainThread")


@pytest.mark.timed
def test_awaits():
    recording = Recording(PYTHON, SCRIPTS / "awaits.py")
    check_awaits(recording)
    assert "-slow\n" in calltime("tree").stdout
    assert recording["BaseEventLoop.run_forever"]["suspended_ns"] == 0


@pytest.mark.timed
def test_time_per_line():
    check_lines(Recording(PYTHON, shutil.copy(SCRIPTS / "lines.py", "línes.py")), "work")


def test_names():
    check_counts(PYTHON, SCRIPTS / "names.py")


def test_names_of_what_was_loaded_before_the_start():
    recording = Recording(PYTHON, "-c", "import colorsys")
    assert recording.calls("_ModuleLock.acquire") > 0


@pytest.mark.timed
def test_generators_and_exceptions():
    recording = check_counts(PYTHON, SCRIPTS / "generators.py")
    slow = recording["slow"]
    assert 59 * MS < slow["wall_incl_ns"] < 300 * MS
    assert slow["max_ns"] > 50 * MS
    assert callers(recording, "after") == {"driver"}


@pytest.mark.timed
def test_a_generator_with_quick_steps():
    recording = Recording(PYTHON, SCRIPTS / "quick_steps.py")
    row = recording["steps"]
    assert row["calls"] == 1
    assert row["max_ns"] > 90 * MS and row["suspended_ns"] > 190 * MS
    assert row["max_ns"] + row["suspended_ns"] < 1.2 * int(recording.result.stdout)


def test_specialised_calls_are_counted():
    recording = check_counts(PYTHON, SCRIPTS / "hot_calls.py")
    assert sum(row["calls"] for row in recording.rows if row["name"].endswith("maketrans")) >= 3000
    below = {row["name"]: row["calls"] for row in recording.view("tree", "-f", "known_to_python")}
    assert [below[name] for name in ("len", "isinstance", "list.append")] == [3000] * 3


def test_c_functions_that_c_code_calls():
    assert Recording(PYTHON, "-c", "list(map(oct, range(300)))").calls("oct") == 300


def test_what_an_extension_makes_later(monkeypatch):
    shutil.copy(build_with_headers("late.c"), "late.so")
    monkeypatch.setenv("PYTHONPATH", ".")
    recording = check_counts(PYTHON, SCRIPTS / "use_late.py")
    assert callers(recording, "step") == {"work"} and callers(recording, "work") == {"<module>"}


def test_a_call_past_the_recursion_limit_is_none():
    recording = record_unchanged(PYTHON, "-c", """if True:
        entered = 0
        def endless():
            global entered
            entered += 1
            endless()
        for _ in range(2):
            try: endless()
            except RecursionError: pass
        print(entered)""")
    assert recording.calls("endless") == int(recording.result.stdout)


def test_deep_recursion():
    if holds("sys.version_info < (3, 11)"):
        pytest.skip("before 3.11 each call takes some of the machine stack")
    recording = check_counts(PYTHON, SCRIPTS / "deep.py")
    assert callers(recording, "after") == {"run"}
    assert callers(recording, "run") == {"<module>", "Thread.run"}


def test_threads_and_workers():
    check_counts(PYTHON, SCRIPTS / "threads.py")


def test_threads_in_parallel():
    check_counts(PYTHON, SCRIPTS / "parallel.py")


def test_greenlets_keep_their_own_stacks():
    need_gevent()
    recording = check_counts(PYTHON, HAZARDS / "gevent_attribution.py")
    assert callers(recording, "burn") == {"cruncher"}
    assert recording["sleeper"]["wall_incl_ns"] < recording["cruncher"]["wall_incl_ns"] / 4


def test_greenlets_after_an_attach():
    need_gevent()
    with serving(PYTHON, SCRIPTS / "green_server.py") as server:
        for _ in range(2):
            saved = attach_briefly(server)
            assert callers(saved, "left_step") == {"left"}
            assert callers(saved, "right_step") == {"right"}
            # The waiting is the hub's.
            assert saved["left"]["wall_incl_ns"] + saved["right"]["wall_incl_ns"] < 150 * MS


@pytest.mark.parametrize("options", [[], ["--no-c-methods"]])
def test_allocations(options):
    recording = record_unchanged(PYTHON, SCRIPTS / "allocations.py",
                                 options=["--allocations", *options])
    assert recording.result.stdout == "[]\n"
    made = {row["name"]: row["calls"] for row in recording.rows
            if row["type"] == "obj-new" and row["module"] == "__main__"}
    assert made == {"Point": 300, "Slim": 100, "Failure": 100, "Shape": 100, "Pair": 100,
                    "Colour": 2, "Plain": 1, "Custom": 1, "Instant": 1, "Brief0": 100,
                    "Brief1": 100}
    assert callers(recording, "[obj-new] Slim") == {"build"}
    check_total(recording)


def test_code_may_die():
    assert check_counts(PYTHON, SCRIPTS / "churn.py").result.stdout == "0\n"


@pytest.mark.timed
def test_collections():
    recording = Recording(PYTHON, SCRIPTS / "heap.py")
    collector = recording["garbage collection"]
    assert collector["type"] == "gc" and collector["calls"] >= 6
    assert "gc.collect" in callers(recording, "[gc] garbage collection")
    assert recording["gc.collect"]["cpu_excl_ns"] < recording["gc.collect"]["cpu_incl_ns"] / 2
    check_total(recording)


def test_options_choose_the_rows():
    recording = Recording(PYTHON, SCRIPTS / "names.py",
                          options=["--no-c-methods", "--skip", "Outer.*"])
    assert recording.calls("decorated") == 4
    assert not recording.named("math.erf") and not recording.named("Outer.value")


def test_the_program_notices_nothing():
    recording = check_counts(PYTHON, SCRIPTS / "introspect.py")
    assert callers(recording, "after") == {"observe", "use_cprofile"}


def test_the_profile_module_works():
    Recording(PYTHON, "-m", "profile", "-o", "profile.out", SCRIPTS / "probes.py")
    assert Path("profile.out").stat().st_size > 0


def test_script_in_a_virtual_environment():
    assert run(PYTHON, "-m", "venv", "--without-pip", "env").returncode == 0
    script = Path("app")
    script.write_text("#!/usr/bin/env python3\nimport sys\ndef step(): print(sys.prefix)\nstep()\n")
    script.chmod(0o755)
    environment = {**os.environ, "PATH": f"{Path('env/bin').resolve()}:{os.environ['PATH']}"}
    assert record_unchanged("./app", env=environment).calls("step") == 1


@pytest.mark.parametrize("flag", ["-I", "-S"])
def test_sigkill_loses_nothing(flag):
    source = "import os\ndef step(): pass\nfor _ in range(500): step()\nos.kill(os.getpid(), 9)"
    assert Recording(PYTHON, flag, "-c", source, status=128 + signal.SIGKILL).calls("step") == 500


def test_uncaught_exception():
    assert record_unchanged(PYTHON, "-c", "def fail(): 1 / 0\nfail()").calls("fail") == 1


def test_native_functions_of_an_extension():
    command = PYTHON, "-c", f"""if True:
        import ctypes
        library = ctypes.CDLL({str(build(SCRIPTS / "extension.c"))!r})
        def crunch(): library.native_function()
        for _ in range(3): crunch()"""
    assert not Recording(*command).named("native_leaf")
    recording = Recording(*command, options=["--native", "--skip", "*_ctypes*"])
    assert recording.calls("native_leaf") == 6
    assert callers(recording, "native_function") == {"crunch"}


def test_an_older_version_runs_unmeasured():
    recording = record_unchanged(build(SCRIPTS / "unsupported.c"))
    assert "Python 3.8 is not supported" in recording.result.stderr


def test_a_newer_version_is_measured():
    if not holds("sys.version_info >= (3, 12)"):
        pytest.skip("a newer Python is made from one with sys.monitoring")
    version, prefix = run(PYTHON, "-c", "import sys; print(sys.version.split()[0], sys.prefix)"
                          ).stdout.split()
    future = Path(shutil.copy(PYTHON, "future")).resolve()
    old = version.encode() + b"\0"
    future.write_bytes(future.read_bytes().replace(old, b"3.99" + old[4:]))
    recording = Recording(future, SCRIPTS / "generators.py", options=["--allocations"], env={
        **os.environ, "PYTHONHOME": prefix, "LD_LIBRARY_PATH": f"{prefix}/lib"})
    assert "newer than calltime. Its calls were measured" in recording.result.stderr
    assert callers(recording, "after") == {"driver"}
    assert recording["slow"]["max_ns"] > 50 * MS


def test_counts_agree_with_cprofile():
    script = WORKLOADS / "unparse.py"
    reference = run(PYTHON, "-c", f"""if True:
        import cProfile, runpy
        with cProfile.Profile() as profile: runpy.run_path({str(script)!r})
        for entry in profile.getstats():
            if getattr(entry.code, "co_name", "").startswith("visit_"):
                print(entry.code.co_name, entry.callcount)""").stdout.splitlines()[1:]
    recording = record_unchanged(PYTHON, script)
    ours = [f"{row['name'].rpartition('.')[2]} {row['calls']}" for row in recording.rows
            if row["name"].rpartition(".")[2].startswith("visit_")]
    assert len(reference) > 20 and sorted(ours) == sorted(reference)


def test_flow():
    result = calltime("flow", "--only", "func_*", "--", PYTHON, SCRIPTS / "chain.py")
    words = [word for word in (result.stdout + result.stderr).split() if "func_" in word]
    assert [word.partition("func_")[2][0] for word in words] == list("abccba")


def test_probes():
    lines = trace("""
        python$target:::function-entry, python$target:::function-return, python$target:::line
        /basename(copyinstr(arg0)) == "probes.py" && copyinstr(arg1) != "<module>"/
        { self->on = 1; printf("%s %s %d\\n", probename, copyinstr(arg1), arg2); }
        python$target:::gc-start /self->on/ { printf("gc-start %d\\n", arg0); }
        python$target:::gc-done /self->on/ { printf("gc-done\\n"); }
        """, PYTHON, SCRIPTS / "probes.py")
    assert lines[:9] == [
        "function-entry outer 8", "line outer 9", "function-entry inner 4", "line inner 5",
        "function-return inner 5", "line outer 10", "gc-start 1", "gc-done",
        "function-return outer 10"]


@needs_attach
def test_attach():
    with serving(PYTHON, SCRIPTS / "server.py") as server:
        check_attach(server, "python$target:::function-entry")


def test_attach_shows_where_threads_are_stuck():
    if holds("sys.version_info < (3, 14) and 't' in sys.abiflags"):
        pytest.skip("the free-threaded 3.13 cannot stop its threads for calltime")
    with serving(PYTHON, SCRIPTS / "stuck.py") as server:
        check_stuck(server, "supervise", "take", {"forwards", "backwards"})


@pytest.mark.timed
@pytest.mark.parametrize("options", [(), ("--native",)])
def test_times_are_those_of_the_program_alone(options):
    check_times_alone([PYTHON], "costs.py", ["generator", "recursion", "methods", "sorting"],
                      options=options)


@pytest.mark.parametrize("option", ["--allocations", "--no-c-methods"])
def test_option_that_needs_a_runtime(option):
    assert f"{option} applies only" in calltime("record", option, "--", "true", status=125).stderr
    assert Path("calltime.db").exists()
    calltime("record", option, "--", "env", PYTHON, "-c", "pass")


@needs_attach
def test_names_and_lines_after_an_attach():
    with serving(PYTHON, SCRIPTS / "spinner.py") as server:
        check_names_and_lines_after_an_attach(server, "crunch")
