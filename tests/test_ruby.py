"""Ruby programs. CALLTIME_TEST_RUBY names an interpreter other than the system's."""
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import HAZARDS, MS, PROGRAMS, ROOT, Recording, build, calltime, run
from machine import needs_attach
from managed import (attach_briefly, callers, check_attach, check_awaits, check_counts,
                     check_lines, check_names_and_lines_after_an_attach, check_sleeping_chain,
                     check_stuck, check_thread_names, check_times_alone, check_total,
                     record_unchanged, serving, stacks, trace)

RUBY = Path(os.environ.get("CALLTIME_TEST_RUBY", "/usr/bin/ruby"))
SCRIPTS = PROGRAMS / "ruby"
BARE = RUBY, "--disable-gems"


def evaluate(expression):
    return run(RUBY, "-e", f"puts({expression})").stdout.split()


def version():
    return tuple(map(int, evaluate("RUBY_VERSION.split('.').first(2)")))


def test_layout_matches_the_headers():
    major, minor, *folders = evaluate(
        "RbConfig::CONFIG.values_at(*%w[MAJOR MINOR rubyhdrdir rubyarchhdrdir])")
    includes = [f"-I{folder}" for folder in (ROOT / "src", *folders)]
    internal = [f'-DINTERNAL_HEADER="{path}"' for path in Path(folders[1]).glob("rb_mjit_min*")]
    for headers in ("-DPUBLIC_HEADERS", *internal):
        program = build(SCRIPTS / "layout.c", headers, *includes, "-O1", "-ffunction-sections",
                        "-fdata-sections", "-Wl,--gc-sections")
        assert run(program, major, minor).returncode == 0


@pytest.mark.sanitized
@pytest.mark.timed
def test_sleeping_chain():
    recording = Recording(RUBY, SCRIPTS / "chain.rb", options=["--allocations"])
    names = ["Object#func_a", "Object#func_b", "Object#func_c"]
    check_sleeping_chain(recording, names, "Kernel#sleep")
    assert recording["Object#func_a"]["module"] == str(SCRIPTS / "chain.rb")
    assert recording.calls("IO#write") >= 3
    assert not recording.named("rb_vm_exec") and not recording.named("malloc")

    text = calltime("dist", recording.path).stdout
    assert "obj-new" in text and "Object#func_a" in text


def test_fiber_hazard():
    check_counts(RUBY, HAZARDS / "fiber_interleave.rb")


def test_names():
    recording = check_counts(RUBY, SCRIPTS / "names.rb")
    assert sorted(row["calls"] for row in recording.named("Object#twice")) == [1, 2]


def test_every_exit_closes_its_call():
    recording = check_counts(RUBY, SCRIPTS / "exits.rb")
    assert callers(recording, "Object#after") == {"Object#driver"}


@pytest.mark.timed
def test_a_rescued_stack_overflow_leaves_nothing_open():
    recording = check_counts(RUBY, HAZARDS / "rescued_stack_overflow.rb")
    assert callers(recording, "Object#later") == {"Object#run"}
    assert not any("Object#endless" in stack and "Kernel#puts" in stack
                   for stack in stacks(recording))
    assert recording["Object#endless"]["wall_incl_ns"] < recording["Kernel#sleep"]["max_ns"]


def test_fibers():
    recording = Recording(*BARE, SCRIPTS / "fibers.rb")
    assert recording["Object#waiter"]["wall_incl_ns"] < 100 * MS
    assert recording["Object#idle"]["wall_incl_ns"] > 195 * MS
    fresh = [stack for stack in stacks(recording) if "Object#fresh" in stack]
    assert fresh and not any("Object#abandoned" in stack for stack in fresh)


def test_classes_may_die_and_move():
    recording = record_unchanged(RUBY, SCRIPTS / "churn.rb")
    assert recording.result.stdout == "collected\n"
    assert [recording[f"#<Class>#name_{n}"]["calls"] for n in range(3)] == [100] * 3
    assert recording["#<Object>.own"]["calls"] == 300


@pytest.mark.timed
def test_collections_and_allocations():
    recording = Recording(*BARE, SCRIPTS / "heap.rb", options=["--allocations"])
    collector = recording["garbage collection"]
    assert collector["type"] == "gc"
    assert abs(collector["calls"] - int(recording.result.stdout)) <= 2
    assert "GC.start" in callers(recording, "[gc] garbage collection")
    assert recording["GC.start"]["cpu_excl_ns"] < recording["GC.start"]["cpu_incl_ns"] / 2
    point = recording["Point"]
    assert (point["type"], point["calls"]) == ("obj-new", 1000)
    assert point["p50_ns"] is not None
    assert recording["String"]["calls"] >= 400_000
    check_total(recording)


def test_options_choose_the_rows():
    recording = Recording(*BARE, SCRIPTS / "names.rb",
                          options=["--no-c-methods", "--skip", "Greeting*"])
    assert recording.calls("Tools.helper") == 2
    assert not recording.named("Kernel#p") and not recording.named("Greeting#greet")
    assert not any(row["type"] == "obj-new" for row in recording.rows)


def test_operators_have_exact_counts_or_no_rows():
    usual, full = (
        {row["name"]: row["calls"] for row in
         record_unchanged(*BARE, SCRIPTS / "operators.rb", options=options).rows
         if row["type"] == "func"}
        for options in ([], ["--operators"]))
    assert (full["Float#%"], full["Hash#[]="]) == (206, 206)
    assert not {"Integer#+", "Float#%", "Hash#[]="} & usual.keys()
    assert [usual[name] for name in ("Pair#+", "String#[]", "Array#-", "Pair#left")] == [
        206, 206, 206, 412]
    assert usual == {name: full[name] for name in usual}


@pytest.mark.timed
def test_operators_run_in_place():
    def arithmetic_ms(*options):
        recording = Recording(*BARE, "-e", """
            start, i = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID), 0
            i += 1 while i < 1_000_000
            p Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) - start""", options=options)
        return float(recording.result.stdout) * 1000

    assert arithmetic_ms() < arithmetic_ms("--operators") / 3


@pytest.mark.timed
def test_times_are_those_of_the_program_alone():
    check_times_alone(BARE, "costs.rb", ["arithmetic", "recursion", "strings", "sorting"])


def test_the_program_notices_nothing():
    recording = record_unchanged(RUBY, SCRIPTS / "introspect.rb")
    assert recording.result.returncode == 0
    assert (recording.calls("Object#target"), recording.calls("Object#covered")) == (2, 3)


def test_script_under_bundler_with_children():
    Path("Gemfile").write_text("")
    script = Path("app")
    script.write_text(f"#!{RUBY}\ndef step = 1\nstep\nProcess.wait(fork {{ step }})\n"
                      "system(RbConfig.ruby, '-e', 'def step = 1; step')\n")
    script.chmod(0o755)
    assert Recording(RUBY.with_name("bundle"), "exec", "./app").calls("Object#step") == 3


def test_sigkill_loses_nothing():
    recording = Recording(*BARE, "-e", "def step = 1; 500.times { step }; Process.kill(9, $$)",
                          status=128 + signal.SIGKILL)
    assert recording.calls("Object#step") == 500


@pytest.mark.parametrize("ending", ["exit 3", "raise 'failed'", "at_exit { p $! }; abort 'no'"])
def test_endings(ending):
    recording = record_unchanged(*BARE, "-w", "-e", f"def stop; {ending}; end; stop")
    assert recording.calls("Object#stop") == 1


def test_every_ractor_is_measured():
    recording = Recording(RUBY, SCRIPTS / "ractors.rb", options=["--allocations"])
    assert [recording.calls(f"Object#{name}") for name in ("outer", "inner", "leaf")] == [
        7, 350, 70000]
    assert recording.result.stdout == "2\n"
    assert all("Object#outer" in stack and "Object#inner" in stack
               for stack in stacks(recording) if "Object#leaf" in stack)
    if version() == (3, 3) or version() >= (4, 0):
        assert recording.calls("Token") == 70000
    else:
        assert "up to the first Ractor.new" in recording.result.stderr


def test_probes_of_collections_survive_ractors():
    result = calltime("dtrace", "-Zqn", "ruby$target:::gc-begin { @ = count(); }",
                      "-c", f"{RUBY} {HAZARDS / 'ractor_gc.rb'}")
    assert "done" in result.stdout and "[BUG]" not in result.stderr


def test_threads_that_share_system_threads():
    recording = record_unchanged(RUBY, SCRIPTS / "exits.rb",
                                 env={**os.environ, "RUBY_MN_THREADS": "1"})
    assert recording.calls("Object#work") == 4000
    assert all("Object#worker" in stack for stack in stacks(recording) if "Object#work" in stack)


def test_native_functions_of_an_extension():
    shutil.copy(build(SCRIPTS / "extension.c"), "extension.so")
    command = *BARE, "-e", "require './extension'; 3.times { crunch }"
    assert not Recording(*command).named("native_leaf")
    recording = Recording(*command, options=["--native"])
    assert recording.calls("native_leaf") == 6
    assert callers(recording, "native_method") == {"Object#crunch"}


def test_an_older_version_runs_unmeasured():
    recording = record_unchanged(build(SCRIPTS / "unsupported.c"))
    assert "Ruby 2.7 is not supported" in recording.result.stderr


def test_a_newer_version_is_measured():
    environment = {**os.environ, "LD_PRELOAD": str(build(SCRIPTS / "newer.c"))}
    recording = record_unchanged(RUBY, SCRIPTS / "fibers.rb", env=environment)
    assert "newer than calltime" in recording.result.stderr
    assert recording.calls("Object#fresh") == 100 and recording.calls("garbage collection") >= 5
    assert recording["Object#idle"]["module"] == str(SCRIPTS / "fibers.rb")
    assert recording["Object#waiter"]["wall_incl_ns"] < 100 * MS
    assert recording["Object#idle"]["wall_incl_ns"] > 195 * MS


def test_rdoc():
    recording = record_unchanged(RUBY, "-rrdoc", "-e", """
        puts RDoc::Markup::ToHtml.new(RDoc::Options.new).convert("= A\n\n* *b* and _c_\n" * 20)""")
    assert recording.calls("RDoc::Markup::ToHtml#accept_heading") == 20
    check_total(recording)


def test_flow():
    result = calltime("flow", "--only", "Object#func_*", "--", *BARE, SCRIPTS / "chain.rb")
    words = [word for word in (result.stdout + result.stderr).split() if "func_" in word]
    assert [word.partition("func_")[2][0] for word in words] == list("abccba")


def test_method_probes():
    lines = trace("""
        ruby$target:::function-entry, ruby$target:::method-entry, ruby$target:::method-return,
        ruby$target:::cmethod-entry /copyinstr(arg0) == "Shop" || copyinstr(arg1) == "upcase"/
        { printf("%s %s %s %s:%d\\n", probename, copyinstr(arg0), copyinstr(arg1),
                 basename(copyinstr(arg2)), arg3); }""", *BARE, SCRIPTS / "probes.rb")
    assert lines == [
        "function-entry Shop open probes.rb:2", "method-entry Shop open probes.rb:2",
        "method-return Shop open probes.rb:2",
        "function-entry Shop sell probes.rb:4", "method-entry Shop sell probes.rb:4",
        "function-entry String upcase probes.rb:7", "cmethod-entry String upcase probes.rb:7",
        "method-return Shop sell probes.rb:8"]


def test_other_probes():
    lines = trace("""
        ruby$target:::raise { printf("raise %s %d\\n", copyinstr(arg0), arg2); }
        ruby$target:::rescue { printf("rescue\\n"); }
        ruby$target:::line /basename(copyinstr(arg0)) == "probes.rb"/
        { printf("line %d\\n", arg1); }
        ruby$target:::object-create-start, ruby$target:::object-create-done,
        ruby$target:::object-free /copyinstr(arg0) == "Shop"/ { printf("%s\\n", probename); }
        ruby$target:::gc-begin, ruby$target:::gc-end { printf("%s\\n", probename); }
        """, *BARE, SCRIPTS / "probes.rb")
    start = lines.index("line 5")
    assert [line for line in lines[start:] if line.startswith(("line", "r"))][:4] == [
        "line 5", "raise IOError 5", "rescue", "line 7"]
    assert lines.count("object-create-start") == lines.count("object-create-done") == 101
    assert 90 <= lines.count("object-free") <= 101
    assert lines.count("gc-begin") == lines.count("gc-end") > 0


@needs_attach
def test_attach():
    with serving(*BARE, SCRIPTS / "server.rb") as server:
        check_attach(server, "ruby$target:::method-entry", "Object#")


@pytest.mark.parametrize("wait", ["sleep", "join", "read", "pop"])
def test_attach_shows_where_threads_are_stuck(wait):
    with serving(*BARE, SCRIPTS / "stuck.rb", wait) as server:
        check_stuck(server, "Object#supervise", "Object#take",
                    {"Object#forwards", "Object#backwards"})


def test_attach_does_not_end_a_wait_for_a_condition():
    with serving(*BARE, SCRIPTS / "stuck.rb", "condition") as server:
        attach_briefly(server)
        assert server.process.poll() is None


@pytest.mark.parametrize("options", [(), ("--no-c-methods",)])
def test_thread_names(options):
    check_thread_names(Recording(*BARE, SCRIPTS / "thread_names.rb", options=options))


@pytest.mark.timed
def test_awaits_under_a_scheduler():
    check_awaits(Recording(*BARE, SCRIPTS / "awaits.rb"), "Object#")


@pytest.mark.timed
def test_time_per_line():
    recording = Recording(*BARE, SCRIPTS / "lines.rb", options=["--no-c-methods"])
    check_lines(recording, "Object#work")


def test_time_of_a_block_is_on_its_line():
    Path("block.rb").write_text("def work(text)\n  text.size\n"
                                "  30.times { text.tr('a-y', 'b-z') }\nend\n"
                                "work('ab' * 2_000_000)\n")
    recording = Recording(*BARE, "block.rb")
    hottest = max(recording.view("source", "-f", "Object#work"), key=lambda row: row["cpu_ns"] or 0)
    assert hottest["line"] == 3 and hottest["cpu_ns"] >= recording["String#tr"]["cpu_excl_ns"]


@needs_attach
def test_names_and_lines_after_an_attach():
    with serving(*BARE, SCRIPTS / "spinner.rb") as server:
        check_names_and_lines_after_an_attach(server, "Object#crunch")
