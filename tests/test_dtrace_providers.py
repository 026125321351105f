"""D scripts on running programs: the providers, and what a script may and may not do to them."""
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import CALLTIME, PROGRAMS, ROOT, build, calltime, run
from machine import needs_attach


@pytest.fixture(scope="module")
def subject():
    return build(PROGRAMS / "dtrace_subject.c")


def trace(text, command, *arguments, flags="-qn", **options):
    return calltime("dtrace", flags, text, "-c", command, *arguments, **options)


def words(text, command, *arguments):
    result = trace(text, command, *arguments)
    assert result.stderr == ""
    return result.stdout.split()


def example(name, command, *arguments):
    return trace(ROOT / "examples" / name, command, *arguments, flags="-s").stdout


@pytest.mark.sanitized
def test_arguments_return_values_and_memory(subject):
    assert words(r"""struct order { int quantity; char *item; };
        pid$target:a.out:eight:entry { printf("%d %d %d %d ", arg0, arg5, arg6, args[7]); }
        pid$target::ei*:return { printf("%d %d %s ", arg1, uregs[R_RAX], probemod); }
        pid$target::place:entry {
            this->order = (struct order *)copyin(arg0, sizeof(struct order));
            printf("%d %s %s %d ", this->order->quantity, copyinstr((uintptr_t)this->order->item),
                execname, pid == $target);
            usym(ucaller);
        }""", subject) == "1 6 7 8 36 36 dtrace_subject 3 tea dtrace_subject 1".split() + [
        "dtrace_subject`main"]


def test_notices_name_the_probes_and_the_targets_end(subject):
    result = trace("pid$target::nest: /0/ {}", subject, flags="-n")
    assert re.fullmatch(r"dtrace: description 'pid\$target::nest: ' matched 2 probes\n"
                        r"dtrace: pid \d+ exited with status 3\n", result.stderr)
    result = trace("pid$target::tiny:entry { @ = sum(arg0); }", f"{subject} crash", flags="-n")
    assert result.stderr.endswith("terminated by SIGKILL\n") and result.stdout.split() == ["9"]


def test_description_that_matches_nothing_stops_the_program_from_running():
    result = trace("pid$target::absent:entry {}", "touch made", status=1)
    assert "::absent:entry does not match any probes" in result.stderr
    assert not Path("made").exists()
    assert "no-such-program" in trace("BEGIN {}", "no-such-program", status=1).stderr


def test_script_whose_probes_never_match_says_so(subject):
    text = "ruby*:::function-entry { @ = count(); } ruby*:::function-entry {} END { printa(@); }"
    assert trace(text, subject, "-Z").stderr == (
        "dtrace: ruby*:::function-entry never matched a probe\n")
    assert trace(text + "pid$target::main:entry {}", subject, "-Z").stderr == ""


def test_names_cannot_control_the_terminal(subject):
    name = "sub\033[2Jject"
    assert run("objcopy", "--redefine-sym", "tiny=ti\033]0;x\any", subject, name).returncode == 0
    text = """pid$target:a.out:ti*:entry { printf("%s %s %s %s %A", probemod, probefunc, execname,
        curpsinfo->pr_psargs, uregs[R_PC]); ustack(); @[ufunc(uregs[R_PC])] = count(); }"""
    for flags in ("-ln", "-n", "-Fn"):
        result = trace(text, f"./{name}", flags=flags)
        assert r"ti\x1b]0;x\x07ny" in result.stdout and r"sub\x1b[2Jject" in result.stdout
        assert not re.search("[\033\a]", result.stdout + result.stderr)


def test_listing(subject):
    result = trace("pid$target:libc:malloc:entry, shop$target:::", subject, flags="-ln")
    rows = {tuple(re.sub(r"\d+$", "", word) for word in line.split()[1:])
            for line in result.stdout.splitlines()[1:]}
    assert rows == {("pid", "libc.so.", "malloc", "entry"),
                    ("shop", "dtrace_subject", "place", "order-placed")}


@pytest.mark.sanitized
def test_usdt_arguments_and_semaphore(subject):
    assert words('shop$target:::order-placed { printf("%s %d %d %d %d %s", copyinstr(arg0), arg1, '
                 "arg2, arg3, arg4, probefunc); }", subject) == "tea 3 -5 9 77 place".split()


@pytest.mark.sanitized
def test_flowindent(subject):
    result = trace("pid$target::nest:, pid$target::tiny: {} pid$target::tiny: { trace(probename) }",
                   subject, flags="-Fn")
    assert [line[4:].rstrip() for line in result.stdout.splitlines()[:8]] == [
        "FUNCTION", " -> nest", "   -> nest", "     -> nest", "     <- nest", "     -> tiny",
        f"{'      | tiny:entry':<41}   entry", "      | tiny:return"]


@pytest.mark.sanitized
def test_stack(subject):
    frames = words("pid$target::tiny:entry /arg0 == 0/ { @[ustack(4)] = count(); }", subject)
    assert [re.sub(r"dtrace_subject`|0x\w+", "", frame) for frame in frames] == [
        "tiny", "nest+", "nest+", "main+", "1"]


@pytest.mark.sanitized
def test_threads_sum_exactly_while_ticks_print_and_clear(subject):
    output = words(r"""pid$target::tiny:entry { self->last[arg0] = arg0; self->calls++; }
        pid$target::tiny:return { @sum = sum(self->last[arg1]); self->last[arg1] = 0; }
        pid$target::work:return { @calls[self->calls] = count(); }
        tick-2ms, END { printa("%@d\n", @sum); clear(@sum); }""", f"{subject} threads")
    assert sum(map(int, output[:-2])) == 8 * 20000 * 20001 // 2
    assert output[-2:] == ["20000", "8"]


def test_program_waits_for_the_reader_and_each_thread_stays_in_order(subject):
    result = trace(r'pid$target::tiny:entry { printf("%d %d\n", tid, arg0); }',
                   f"{subject} threads", "-b", "64k")
    last = {}
    rows = [tuple(map(int, line.split())) for line in result.stdout.split("\n") if line]
    for thread, value in rows:
        assert value == last.get(thread, 0) + 1
        last[thread] = value
    assert len(rows) == 8 * 20000 and result.stderr == ""


def test_program_waits_for_a_full_table_of_aggregates(subject):
    output = words("pid$target::tiny:entry { @[arg0] = count(); }", f"{subject} threads",
                   "-x", "aggsize=64k")
    assert output[1::2] == ["8"] * 20000


def test_exit_frees_a_program_that_waits_for_the_reader(subject):
    trace('pid$target::tiny:entry { printf("%d", arg0); } tick-20ms { exit(5); }',
          f"{subject} threads", "-b", "256", status=5)


def test_probe_in_a_signal_handler_that_interrupts_a_firing(subject):
    calls, counted = words("pid$target::tiny:entry { self->x[1] = 1; @ = count(); }",
                           f"{subject} signals")
    assert calls == counted


def test_forked_child_fires_only_descriptions_that_name_no_pid(subject):
    assert words("""pid$target::place:entry { @["pid"] = count(); }
        shop*::: { @["any"] = count(); }""", f"{subject} fork") == ["pid", "1", "any", "2"]


def test_variables_follow_an_exec_by_a_wrapper(subject):
    Path("wrapper").write_text(f"#!/bin/sh\nexec {subject}\n")
    Path("wrapper").chmod(0o755)
    assert words("""BEGIN { base = 100; names[1] = "kept"; }
        pid$target::eight:return { base += arg1; }
        END { printf("%d %s", base, names[1]); }""", "./wrapper") == ["136", "kept"]


def test_faults_leave_the_program_unharmed(subject):
    result = trace("""pid$target::place:entry { *(int *)arg0 = 9; }
        pid$target::place:entry { trace(copyinstr(arg1)); }
        pid$target::place:entry { trace(1 / (arg0 - arg0)); }
        ERROR { @ = count(); }""", subject, flags="-n")
    assert result.stdout.split() == ["3"] and result.stderr.endswith("exited with status 3\n")


@pytest.mark.parametrize("options", [[], ["-xinterpret"]], ids=["native", "interpreted"])
@pytest.mark.parametrize("depth", ["1", "1 + (arg0 & 0)"], ids=["light hooks", "registers"])
def test_times_of_recursive_calls_nest(options, depth):
    fib = build(ROOT / "bench/workloads/fib.c", "-O1")
    assert words(f"""pid$target::fib:entry {{ self->start[self->depth += {depth}] = timestamp; }}
        pid$target::fib:return {{
            @[timestamp >= self->start[self->depth], self->start[self->depth + 1]] = count();
            self->start[self->depth--] = 0; }}""", f"{fib} 20", *options) == [
        "6765", "1", "0", "21891"]


def test_copyout_and_raise_need_permission(subject):
    text = """pid$target::place:entry {
        this->n = (int *)alloca(4); *this->n = 9; copyout(this->n, arg0, 4); }"""
    assert "Destructive actions not allowed" in trace(text, subject, status=1).stderr
    assert trace(text, subject, flags="-wn").stderr.endswith("exited with status 9\n")
    result = trace("pid$target::place:entry { raise(SIGTERM); }", subject, flags="-wn")
    assert result.stderr.endswith("terminated by SIGTERM\n")


def test_exit_ends_the_program(subject):
    result = trace("pid$target::tiny:entry /++n == 5/ { exit(4); } END { trace(n); }",
                   f"{subject} serve", status=4)
    assert result.stdout.split() == ["serving", "5"]


@pytest.mark.timed
def test_profile_samples_cpu_time(subject):
    output = words("profile-997 /arg1/ { @[ufunc(arg1)] = count(); }", f"{subject} cpu")
    samples = dict(zip(output[::2], map(int, output[1::2])))
    assert 50 < samples["dtrace_subject`inner"] < 150 and 20 < samples["dtrace_subject`outer"] < 110


@pytest.mark.sanitized
def test_profile_unwinds_stacks_and_patches_no_function():
    text = r"""profile-997 { @[ustack()] = count(); }
        profile-997 /!entry/ { entry = *(uint64_t *)$1; }
        END { printf("%x\n", entry); printa("%k %@d\n", @); }"""
    program = build(PROGRAMS / "dtrace_subject.c", "-no-pie")
    listing = run("objdump", "--disassemble=inner", program).stdout
    address = re.search(r"(\w+) <inner>:", listing)[1]
    code = bytes.fromhex("".join(re.findall(r"^ +\w+:\t([0-9a-f ]+)", listing, re.MULTILINE)))
    entry, stacks = trace(text, f"{program} cpu", f"0x{address}").stdout.split("\n", 1)
    assert int(entry, 16).to_bytes(8, "little") == code[:8]
    callers = {" ".join(re.findall(r"dtrace_subject`(inner|outer|main|_start)\+", stack))
               for stack in re.split(r"\n \d+\n", stacks) if "`inner+" in stack}
    assert callers == {"inner outer outer outer main _start"}


def test_interrupt_runs_end_and_stops_the_program(subject):
    with subprocess.Popen([CALLTIME, "dtrace", "-n", 'END { printf("the end"); }', "-c",
                           f"{subject} serve"], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as child:
        assert child.stdout.readline() == "serving\n"
        child.send_signal(signal.SIGINT)
        output, errors = child.communicate(timeout=30)
    assert child.returncode == 0 and "the end" in output and "terminated" not in errors


@needs_attach
def test_attach_by_flag_and_by_description(subject):
    with subprocess.Popen([subject, "serve"], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            body = "::tiny:entry /++n == 3/ { trace(n); exit(0); }"
            assert calltime("dtrace", "-qn", "pid$target" + body, "-p", server.pid).stdout == "3\n"
            assert calltime("dtrace", "-qn", "pid$1" + body, server.pid).stdout == "3\n"
            assert server.poll() is None
        finally:
            server.kill()


@pytest.mark.timed
def test_example_exclusive_cpu(subject):
    rows = {name: list(map(float, values)) for name, *values in
            map(str.split, example("exclusive_cpu.d", f"{subject} cpu").splitlines()[1:-1])}
    assert rows["outer"] == pytest.approx([60, 160, 3], rel=0.25)
    assert rows["inner"] == pytest.approx([100, 100, 1], rel=0.25)


def test_example_flow(subject):
    lines = re.findall(r"\d ( *(?:->|<-) \w+)", example("flow.d", subject, "nest"))
    assert lines[:5] == ["-> nest", "  -> nest", "    -> nest", "    <- nest", "    -> tiny"]
    assert lines[-1] == "<- nest" and len(lines) == 10


@pytest.mark.timed
def test_example_library_time(subject):
    rows = dict(map(str.split, example("library_time.d", f"{subject} cpu").splitlines()[1:-1]))
    total = float(rows.pop("TOTAL"))
    assert sum(map(float, rows.values())) == pytest.approx(total, abs=0.01)
    assert float(rows["libc.so.6"]) > 55 and float(rows["dtrace_subject"]) > 80


@pytest.mark.skipif(not shutil.which("ruby"), reason="needs Ruby")
def test_ruby_under_both_names():
    Path("app.rb").write_text("class Shop\n  def sell = [].size\nend\n3.times { Shop.new.sell }\n")
    assert words("""ruby*:::function-entry, ruby$target:::method-return /copyinstr(arg1) == "sell"/
        { @[probename, copyinstr(arg0), basename(copyinstr(arg2)), arg3] = count(); }""",
                 "ruby --disable-gems app.rb") == (
        "function-entry Shop app.rb 2 3 method-return Shop app.rb 2 3".split())


def test_python_with_its_stack():
    Path("app.py").write_text("def leaf(): pass\ndef branch(): leaf()\nbranch(); branch()\n")
    assert words("""python$target:::function-entry /copyinstr(arg1) == "leaf"/
        { @[jstack(2)] = count(); }""", "/usr/bin/python3 -S app.py") == [
        "app.py`leaf", "app.py`branch", "2"]


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_hotspot():
    Path("App.java").write_text("class App { static void leaf() {} "
                                "public static void main(String[] a) { leaf(); leaf(); } }")
    assert run("javac", "App.java").returncode == 0
    assert words(r"""hotspot*:::method-entry /copyinstr(arg1, arg2) == "App"/ {
        this->name = (char *)copyin(arg3, arg4 + 1); this->name[arg4] = '\0';
        @[stringof(this->name)] = count(); }""", "java App") == ["main", "1", "leaf", "2"]
