"""`record --sample`: whole stacks and times, with no counts and no change to the program."""
import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import CALLTIME, MS, PROGRAMS, Saved, build, calltime, run
from machine import needs_attach, needs_program

SAMPLING = PROGRAMS / "sampling"
CHAIN = SAMPLING / "chain.c"
# `./dev runtimes` sets these.
PYTHON = os.environ.get("CALLTIME_TEST_PYTHON", sys.executable)
RUBY = os.environ.get("CALLTIME_TEST_RUBY", "ruby")
JAVA = os.environ.get("CALLTIME_TEST_JAVA", "java")
both_sources = pytest.mark.parametrize("perf", [True, False], ids=["perf", "ptrace"])


class Sampled(Saved):
    def __init__(self, *arguments, perf=True, status=0, mode=("--sample",)):
        wrapper = [] if perf else [build(PROGRAMS / "native" / "processes.c"), "without_perf"]
        self.result = run(*wrapper, CALLTIME, "record", *mode, *arguments)
        assert self.result.returncode == status, self.result.stderr
        super().__init__()
        self.stacks = Counter()
        for line in calltime("export", "--format", "folded").stdout.splitlines():
            stack, ns = line.rsplit(" ", 1)
            self.stacks[f";{stack};"] += int(ns)

    def under(self, *names):
        """The wall time of the stacks in which these functions call each other."""
        return sum(ns for stack, ns in self.stacks.items() if f";{';'.join(names)};" in stack)


@contextlib.contextmanager
def running(*command):
    """Yields a process once it has printed a line."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.timed
@both_sources
def test_stacks_have_wall_and_cpu_time_and_no_counts(perf):
    profile = Sampled("--", build(CHAIN), perf=perf)
    assert {row["calls"] for row in profile.rows} == {None}
    assert profile["inner"]["cpu_incl_ns"] == pytest.approx(200 * MS, rel=0.3)
    assert profile.under("main", "outer", "middle", "inner") == profile["inner"]["wall_incl_ns"]
    assert profile.under("main", "rest", "usleep") == profile["usleep"]["wall_incl_ns"] > 150 * MS
    assert profile.under("main", "rest") == profile["rest"]["wall_incl_ns"]
    assert profile["rest"]["cpu_incl_ns"] < 20 * MS
    starts = profile.named("_start")  # the loader has one too
    assert sum(row["wall_incl_ns"] for row in starts) > 0.9 * profile["<Total>"]["wall_incl_ns"]
    assert all(row["cpu_excl_ns"] <= row["wall_excl_ns"] for row in profile.rows)


@pytest.mark.parametrize("how, flags, callers", [
    ("thread", [], ["start_thread", "worker"]),
    ("signal", [], ["<signal handler>", "handler"]),
    pytest.param("deep", [], ["main", "recurse"], marks=pytest.mark.timed),
    ("", ["-static"], ["main"]),
    ("", ["-O0"], ["main"]),
    ("", ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"], ["main"]),
])
def test_awkward_stacks_are_unwound(how, flags, callers):
    profile = Sampled("--", build(CHAIN, *flags), how, perf=False)
    assert profile.under(*callers, "outer", "middle", "inner") > 100 * MS, profile.stacks
    assert profile.under("main", "rest") > 150 * MS, profile.stacks
    assert how != "signal" or profile["raise"]["wall_incl_ns"] > 100 * MS


@both_sources
def test_children_are_followed_through_exec(perf):
    profile = Sampled("--", "sh", "-c", f"{build(CHAIN)} & exec {build(CHAIN)} thread; wait",
                      perf=perf)
    assert profile.under("main", "outer") > 100 * MS and profile.under("worker", "outer") > 100 * MS


@pytest.mark.timed
@both_sources
def test_short_lived_processes_have_whole_stacks(perf):
    loop = f"for i in $(seq 60); do {build(SAMPLING / 'brief.c')} 4; done"
    profile = Sampled("--", "sh", "-c", loop, perf=perf)
    assert profile.under("main", "work") > 0.6 * 240 * MS, profile.stacks
    assert profile.under("<unknown callers>", "main") < 0.03 * profile.under("main"), profile.stacks
    lost = profile.named("<unknown code>") + profile.named("<unknown callers>")
    assert sum(row["cpu_incl_ns"] for row in lost) < 0.1 * profile["<Total>"]["cpu_incl_ns"]


@pytest.mark.sanitized
@both_sources
def test_wait_follows_a_daemon_to_its_end(perf):
    profile = Sampled("--wait", "--", build(SAMPLING / "brief.c"), 150, "daemon", perf=perf)
    assert profile.under("main", "work") > 100 * MS, profile.stacks
    assert "calls were not counted" in calltime("report").stdout


@pytest.mark.timed
def test_stops_do_not_gather_at_frequent_system_calls():
    profile = Sampled("--", build(SAMPLING / "brief.c"), 600, "calls", perf=False)
    share = profile["between"]["cpu_incl_ns"] / profile["main"]["cpu_incl_ns"]
    assert share == pytest.approx(float(profile.result.stdout), abs=0.15)


@needs_attach
@both_sources
def test_a_deadlock_shows_where_each_thread_is_stuck(perf):
    with running(build(CHAIN), "deadlock") as process:
        switches = Path(f"/proc/{process.pid}/schedstat")
        Sampled("-p", process.pid, "--duration", 0.05, perf=perf)
        before = switches.read_text()
        profile = Sampled("-p", process.pid, "--duration", 0.3, perf=perf)
        assert switches.read_text() == before, "a blocked thread is never woken"
    for caller in "main", "rival":
        assert 200 * MS < profile.under(caller, "take_both", "pthread_mutex_lock")
    assert profile["<Total>"]["cpu_incl_ns"] == 0


@pytest.mark.timed
def test_delay_duration_and_interval():
    """Each border is 400 ms from the change of phase, since either process may be held up."""
    late = Sampled("--delay", 0.5, "--", "sh", "-c", "sleep 0.1; exec sleep 0.8")
    assert late.named("clock_nanosleep") and not late.named("wait4")
    command = ["sh", "-c", f"{build(SAMPLING / 'brief.c')} 800; exec {build(CHAIN)}"]
    first = Sampled("--duration", 0.4, "--", *command)
    assert first.named("work") and not first.named("inner")
    calltime("record", "--sample", "--interval", 0.4, "-o", "%n.db", "--", *command)
    assert Saved("1.db")["work"]["cpu_incl_ns"] > 0 and not Saved("1.db").named("inner")


@pytest.mark.timed
def test_a_wait_that_ends_while_calltime_is_held_up_keeps_its_time():
    script = ("import sys, time\n"
              "def wait(): print(flush=True); sys.stdin.readline()\n"
              "def work():\n"
              "    until = time.process_time() + 0.1\n"
              "    while time.process_time() < until: pass\n"
              "work(); began = time.monotonic_ns(); wait()\n"
              "print(time.monotonic_ns() - began, flush=True); work(); work()")
    with subprocess.Popen([CALLTIME, "record", "--sample", "--", sys.executable, "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as recorder:
        recorder.stdout.readline()
        time.sleep(0.2)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        recorder.stdin.write(b"\n")
        time.sleep(0.05)
        recorder.send_signal(signal.SIGCONT)
        waited_ns = int(recorder.stdout.read())
    assert Saved()["wait"]["wall_incl_ns"] == pytest.approx(waited_ns, rel=0.3)


@pytest.mark.timed
@both_sources
def test_a_thread_whose_arrivals_the_kernel_miscounts_keeps_its_times(perf):
    profile = Sampled("--", build(SAMPLING / "miscounted.c"), perf=perf)
    assert profile.under("main", "work") > 150 * MS, profile.stacks
    assert profile.under("main", "rest") > 300 * MS, profile.stacks


@needs_attach
def test_children_that_were_running_are_named_as_left_out():
    with running("sh", "-c", "sleep 5 >/dev/null & echo; wait") as process:
        child = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        profile = Sampled("-p", process.pid, "--duration", 0.05)
        os.kill(child, signal.SIGKILL)
    assert f"are left out: {child}." in " ".join(profile.result.stderr.split())


def test_past_the_context_limit_time_stays_with_its_function():
    profile = Sampled("--context-limit", 3, "--", build(CHAIN))
    assert profile.under("<other callers>", "inner") > 100 * MS


def test_every_view_and_export_reads_it():
    Sampled("--", build(CHAIN, "-g"))
    for view in ["tree"], ["callers", "-f", "inner"], ["disasm", "-f", "inner"]:
        assert "inner" in calltime(*view).stdout
    assert "sink++" in calltime("source", "-f", "inner").stdout
    calltime("html", "-o", "report.html")
    for kind in "pprof", "callgrind", "speedscope":
        calltime("export", "--format", kind, "-o", kind)
        assert os.path.getsize(kind)


@pytest.mark.timed
def test_a_callee_is_under_the_inlined_function_that_called_it():
    profile = Sampled("--", build(SAMPLING / "shared_callee.c", "-g"))
    wall = {row["name"]: row["wall_incl_ns"] for row in profile.view("report", "--inline")}
    assert wall["long_nap"] == pytest.approx(200 * MS, rel=0.3)
    # A sample may also fall on the way to usleep, as while the loader looks it up.
    assert wall["usleep"] <= wall["long_nap"] + wall["short_nap"] < wall["usleep"] + 10 * MS
    folded = calltime("export", "--format", "folded").stdout
    assert folded.count(";usleep;") == len({line for line in profile.stacks if ";usleep;" in line})


@needs_attach
@pytest.mark.timed
@both_sources
def test_attaching_to_several_processes_and_their_children(perf):
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    parent = [sys.executable, "-c", "import os, sys\nfirst = os.getpid()\nif os.fork():\n"
              "    print(flush=True); os.wait()\nwhile os.getppid() == first: sum(range(9999))"]
    with running(*spin) as one, running(*parent) as other:
        profile = Sampled("-p", one.pid, "-p", other.pid, "--children", "--duration", 0.4,
                          perf=perf)
    with contextlib.closing(sqlite3.connect(profile.path)) as db:
        busy = {pid for pid, in db.execute(
            "SELECT pid FROM contexts c JOIN threads t ON t.id = c.thread JOIN processes p "
            "ON p.id = t.process GROUP BY pid HAVING sum(user_ns + sys_ns) > 10e6")}
    assert len(busy) == 2 and one.pid in busy and other.pid not in busy


def test_failures_name_their_cause():
    assert Sampled("--", "sh", "-c", "exit 3", status=3).result.stdout == ""
    assert "command not found" in calltime("--sample", "--", "./absent", status=127).stderr
    assert "--time-all" in calltime("--sample", "--time-all", "--", "true", status=125).stderr
    assert "no such process" in calltime("--sample", "-p", 2**22 + 1, status=125).stderr


@pytest.mark.parametrize("how, name", [("map", "made loop"), ("dump", "made loop"),
                                       ("neither", "<generated code>")])
def test_generated_code_is_named_by_its_compiler(how, name):
    profile = Sampled("--", build(SAMPLING / "jit.c"), how)
    assert profile.under("main", name) > 100 * MS, profile.stacks


@pytest.fixture(name="go_chain")
def build_go_chain():
    environment = {**os.environ, "GOTOOLCHAIN": "local"}
    built = run("go", "build", "-ldflags=-s -w", "-o", "chain", SAMPLING / "chain.go",
                env=environment)
    assert built.returncode == 0, built.stderr


@needs_program("go")
@pytest.mark.sanitized
@pytest.mark.usefixtures("go_chain")
@both_sources
@pytest.mark.timed
def test_a_go_program_that_a_script_starts_is_in_the_one_tree(perf):
    profile = Sampled("--", "sh", "-c", f"./chain; {build(CHAIN)}", perf=perf, mode=())
    assert profile.under("main.outer", "main.inner") > 200 * MS, profile.stacks
    assert (profile["main.inner"]["calls"], profile["middle"]["calls"]) == (None, 1)
    assert "written in Go" in profile.result.stderr
    assert "<not recorded>" in calltime("waits", "--idle").stdout


@needs_program("go")
@pytest.mark.timed
@pytest.mark.usefixtures("go_chain")
def test_a_stripped_go_program_has_names_stacks_and_lines():
    profile = Sampled("--", "./chain", perf=False)
    assert profile.under("main.outer", "main.inner") > 200 * MS
    assert profile["runtime.goexit"]["wall_incl_ns"] >= profile.under("main.outer")
    assert "sink += i" in calltime("source", "-f", "main.inner").stdout
    unasked = Sampled("--", "./chain", mode=())
    assert unasked.under("main.outer", "main.inner") > 200 * MS
    assert "written in Go" in unasked.result.stderr


@pytest.mark.sanitized
@both_sources
def test_code_that_is_skipped_has_stacks_below_its_counted_caller(perf):
    profile = Sampled("--", build(CHAIN), perf=perf, mode=("--skip", "middle", "--skip", "inner"))
    assert (profile["outer"]["calls"], profile["middle"]["calls"]) == (1, None)
    assert profile["inner"]["cpu_incl_ns"] == pytest.approx(200 * MS, rel=0.3)
    assert profile.under("main", "outer", "middle", "inner") == profile["inner"]["wall_incl_ns"]


def test_generated_code_has_its_names_in_the_default_mode():
    profile = Sampled("--", build(SAMPLING / "jit.c"), "map", mode=())
    assert profile.under("main", "made loop") > 100 * MS, profile.stacks
    assert profile["main"]["calls"] == 1


@needs_program("node")
@pytest.mark.timed
def test_javascript_has_stacks_in_the_default_mode():
    profile = Sampled("--", "node", SAMPLING / "chain.js", mode=())
    assert profile.under("outer", "run") > 100 * MS, profile.stacks
    assert profile["main"]["calls"] == 1


@needs_program("node")
@pytest.mark.timed
@both_sources
def test_node_needs_no_flag_and_leaves_no_file(perf):
    profile = Sampled("--", "node", SAMPLING / "chain.js", perf=perf)
    assert profile.under("outer", "run") > 250 * MS, profile.stacks
    assert profile.under("run", "inner") > 0
    assert profile["inner"]["module"].endswith("chain.js")
    assert os.listdir() == ["calltime.db"]


@pytest.mark.timed
def test_python_shows_its_own_frames():
    profile = Sampled("--", PYTHON, SAMPLING / "chain.py")
    assert profile.under("outer", "inner") > 120 * MS, profile.stacks
    assert profile.under("<module>", "rést") == profile["rést"]["wall_excl_ns"] > 150 * MS
    assert not profile.named("deflate")


@pytest.mark.timed
def test_python_with_native_frames():
    profile = Sampled("--native", "--", PYTHON, SAMPLING / "chain.py")
    assert profile.under("outer", "inner") > 120 * MS, profile.stacks
    assert all(";<module>;squeeze;" in stack for stack in profile.stacks if ";deflate;" in stack)
    assert profile.named("deflate")


@needs_program("ruby")
@pytest.mark.timed
def test_ruby_shows_its_own_frames():
    profile = Sampled("--", RUBY, SAMPLING / "chain.rb")
    assert profile.under("block in <main>", "Job.outer", "Job#inner") > 120 * MS, profile.stacks
    assert profile.under("<main>", "Object#rest") > 150 * MS


@needs_program("javac")
@pytest.mark.timed
def test_java_shows_compiled_and_inlined_frames():
    assert run("javac", "-d", ".", SAMPLING / "Chain.java").returncode == 0
    profile = Sampled("--", JAVA, "Chain")
    chain = [f"Chain.{name}" for name in ("main", "outer", "middle", "inner")]
    assert profile.under(*chain) > 350 * MS, profile.stacks
    assert profile.under("Chain.main", "Chain.rest", "java.lang.Thread.sleep(long)") > 150 * MS


@pytest.mark.sanitized
@pytest.mark.parametrize("command, runtime", [
    ([sys.executable, "chain.py"], "python"),
    pytest.param(["ruby", "chain.rb"], "ruby", marks=needs_program("ruby")),
    pytest.param(["node", "chain.js"], "node", marks=needs_program("node")),
    pytest.param(["java", "Chain.java"], "java", marks=needs_program("javac"))])
def test_the_runtime_is_recognised(command, runtime):
    Sampled("--native", "--", command[0], SAMPLING / command[1])
    with contextlib.closing(sqlite3.connect("calltime.db")) as db:
        assert (runtime,) in db.execute("SELECT runtime FROM processes").fetchall()


def test_a_runtime_that_cannot_be_read_says_so():
    Path("old.c").write_text("#include <unistd.h>\nvoid PyEval_EvalCode(void) { usleep(400000); }\n"
                             "int main(void) { PyEval_EvalCode(); }\n")
    profile = Sampled("--", build(Path("old.c").resolve(), "-rdynamic"))
    assert "only the native frames" in " ".join(profile.result.stderr.split())
    assert profile.under("main", "PyEval_EvalCode") > 200 * MS
