"""The syscall and proc providers of D scripts."""
import re
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import CALLTIME, PROGRAMS, ROOT, build, calltime, run
from machine import needs_attach, needs_program, needs_root

SOURCE = PROGRAMS / "dtrace_system.c"
COUNT = "syscall:::entry { @[probefunc] = count(); }"


@pytest.fixture(scope="module")
def subject():
    return build(SOURCE)


def lines(text, command, *options):
    result = calltime("dtrace", "-q", *options, "-n", text, "-c", command)
    assert result.stderr == ""
    return [" ".join(line.split()) for line in result.stdout.splitlines() if line.strip()]


def counts(text, command):
    return {name: int(count) for name, count in map(str.split, lines(text, command))}


def counts_of_strace(command):
    """It also sees the exec that starts the command, which comes before a script begins."""
    assert run("strace", "-f", "-qq", "-o", "strace.txt", *shlex.split(command)).returncode == 0
    calls = re.findall(r"^\d+ +(\w+)\(", Path("strace.txt").read_text(), re.MULTILINE)
    return dict(Counter(calls[1:]))


@needs_program("strace")
@pytest.mark.parametrize("compiler, flags", [
    pytest.param("gcc", (), marks=pytest.mark.sanitized), ("gcc", ("-static",)),
    pytest.param("musl-gcc", ("-static",), marks=needs_program("musl-gcc"))])
def test_counts_equal_those_of_strace(compiler, flags):
    command = f"{build(SOURCE, *flags, compiler=compiler)} files numbers signals thread processes"
    ours, theirs = counts(COUNT, command), counts_of_strace(command)
    # Whether a join has to wait is a race. musl's signal trampoline leaves no room for a hook.
    for name in ["futex", *(["rt_sigreturn"] if compiler == "musl-gcc" else [])]:
        ours.pop(name, None)
        theirs.pop(name, None)
    assert ours == theirs


@needs_program("strace")
@pytest.mark.parametrize("command, source", [
    pytest.param("/usr/bin/python3 -S", "import os\nfor _ in range(77): os.getppid()"),
    pytest.param("ruby --disable-gems", "77.times { Process.ppid }", marks=needs_program("ruby"))])
def test_calls_of_an_interpreter(command, source):
    Path("script").write_text(source)
    ours, theirs = counts(COUNT, f"{command} script"), counts_of_strace(f"{command} script")
    assert ours["getppid"] == 77
    # Calls on memory depend on its layout, and Ruby reads the map of it.
    for name in "brk", "mmap", "munmap", "mprotect", "read":
        ours.pop(name, None)
        theirs.pop(name, None)
    assert ours == theirs


@pytest.mark.sanitized
def test_arguments_results_and_errno(subject):
    assert lines("""syscall::fadvise64:entry {
            printf("%d %d %d %d %d %d\\n", (int)arg0, arg1, arg2, arg3, arg4, arg5); }
        syscall::fadvise64:return { printf("%d %d %d\\n", arg0, arg1, errno == EBADF); }
        syscall::write:return { printf("%d %d %d\\n", arg0, arg1, errno); }
        """, f"{subject} numbers files") == ["-1 2 3 4 5 6", "-1 -1 1", "5 5 0", "1 1 0"]


def test_errno_without_a_syscall_probe(subject):
    text = "pid$target:libc:open:return { trace(errno); }"
    assert lines(text, f"{subject} files") == ["02"]


def test_returns_find_their_entries_around_signal_handlers(subject):
    assert counts("""syscall::rt_sigsuspend:, syscall::getgid:, syscall::getppid:return
        { @[strjoin(probefunc, strjoin(":", probename))] = count(); }""",
                  f"{subject} signals numbers") == {
        "rt_sigsuspend:entry": 40, "rt_sigsuspend:return": 20, "getgid:entry": 20,
        "getgid:return": 20, "getppid:return": 50}


@pytest.mark.sanitized
def test_descriptors(subject):
    here = Path.cwd()
    mount = run("stat", "-c", "%m", here).stdout.strip()
    assert lines("""syscall::write:entry {
            printf("%s %s %s %d %d %s\\n", fds[arg0].fi_pathname, fds[arg0].fi_dirname,
                fds[arg0].fi_name, fds[arg0].fi_offset, fds[arg0].fi_oflags & O_ACCMODE,
                fds[arg0].fi_mount); }
        syscall::exit_group:entry {
            this->file = fds[1];
            printf("%s %s %s %s", this->file.fi_fs, fds[1].fi_dirname, fds[99].fi_pathname,
                fds[AT_FDCWD].fi_pathname); }""", f"{subject} files") == [
        f"{here}/data.txt {here} data.txt 0 1 {mount}",
        f"{here}/data.txt {here} data.txt 5 1 {mount}", f"pipefs <none> <none> {here}"]


def test_names_of_solaris(subject):
    assert lines("""syscall::open:entry, syscall::open64:entry, syscall::stat64:entry,
            syscall::lstat64:entry /index(copyinstr(arg0), "/") < 0/
            { printf("%s %s\\n", probefunc, copyinstr(arg0)); }
        syscall::exec:return, syscall::exece:return, syscall::*fork*:return /arg0 <= 0/
            { printf("%s %d\\n", probefunc, errno); }""", f"{subject} files thread processes") == [
        "open64 data.txt", "stat64 data.txt", "lstat64 link", "open64 absent.txt",
        "forksys 0", "exece 2", "exece 0", "forksys 0", "exece 0"]


def test_wildcards_follow_the_names_of_solaris(subject):
    def opened(text):
        return [line for line in lines(text, f"{subject} files") if line.endswith(".txt")]

    expected = ["open64 data.txt", "open64 absent.txt"]
    show = 'printf("%s %s\\n", probefunc, copyinstr(ARG));'
    assert opened(f'syscall::open*:entry {{ {show.replace("ARG", "arg0")} }}') == expected
    assert opened(f"""syscall:::entry {{ self->path = arg0; }}
        syscall::open64:return {{ {show.replace("ARG", "self->path")} self->path = 0; }}
        syscall:::return /probefunc == "openat"/ {{ printf("again.txt\\n"); }}
        """) == expected
    assert opened(f"""syscall::openat:entry {{ self->path = arg1; }}
        syscall::open*:return {{ {show.replace("ARG", "self->path")} }}""") == [
        "openat data.txt", "openat absent.txt"]


def test_wildcard_that_matches_a_linux_name_by_chance():
    Path("link").symlink_to("target")
    assert lines("""syscall:::entry { self->path = arg0; }
        syscall::resolvepath:return { printf("%s\\n", copyinstr(self->path)); }
        syscall::*read*:return { reads++; }""", "find link -lname other") == ["link"]


def test_flowindent_has_arrows_of_its_own(subject):
    output = lines('syscall::fadvise64: { printf("\\n"); }', f"{subject} numbers", "-F")
    assert [line.split()[1:] for line in output[1:]] == [["=>", "fadvise64"], ["<=", "fadvise64"]]


def test_description_that_matches_nothing_still_stops_the_program():
    result = calltime("dtrace", "-qn", "syscall:::entry {} pid$target::absent:entry {} "
                      "END { trace(1); }", "-c", "touch made", status=1)
    assert "does not match any probes" in result.stderr and result.stdout == ""
    assert not Path("made").exists()


@pytest.mark.sanitized
def test_life_of_processes_in_order(subject):
    started = ["create parent 1", "start child", "exec child " + str(subject),
               f"exec-success child {subject} nothing"[:len("exec-success child ") + 79],
               "exit child 1"]
    failed = ["exec child /absent", "exec-failure child 2"]
    assert lines("""proc::: /probename != "lwp-create" && probename != "lwp-start" &&
            probename != "lwp-exit"/
            { printf("\\n%s %s ", probename, pid == $target ? "parent" : "child"); }
        proc:::create { trace(args[0]->pr_ppid == pid && args[0]->pr_fname == execname); }
        proc:::exec { trace(args[0]); }
        proc:::exec-success { trace(curpsinfo->pr_psargs); }
        proc:::exec-failure, proc:::exit { trace(args[0]); }""", f"{subject} processes") == [
        *started[:2], *failed, *started[2:], *started, "exit parent 1"]


def test_threads(subject):
    assert lines("""proc:::lwp-create { born[args[0]->pr_lwpid] = args[1]->pr_pid; }
        proc:::lwp-start, proc:::lwp-exit, proc:::start, proc:::exit
        { printf("%s %d\\n", probename, born[tid] == pid); }""", f"{subject} thread") == [
        "lwp-start 1", "lwp-exit 1", "lwp-exit 0", "exit 0"]


@pytest.mark.sanitized
def test_signals_and_the_deaths_that_they_cause(subject):
    assert lines("""proc:::start { self->mark = 7; }
        proc:::signal-send { printf("%d %s %d\\n", args[2], args[1]->pr_fname,
            args[1]->pr_pid == pid); }
        proc:::exit { printf("%s %d %d %d\\n", execname, args[0] == CLD_KILLED, ppid == $target,
            self->mark); }""", f"{subject} kill die") == [
        "15 dtrace_system 0", "dtrace_system 1 1 7", "9 dtrace_system 1", "dtrace_system 1 0 0"]


def test_variables_are_shared_across_exec(subject):
    assert lines("""syscall::execve:entry { self->path = basename(copyinstr(arg0)); }
        syscall::execve:return { printf("%s %d\\n", self->path, errno); }
        proc:::exit { exits++; seen[pid] = 1; }
        proc:::exit /pid != $target/ { last = pid; }
        END { printf("%d %d", exits, seen[last]); }""", f"{subject} processes") == [
        "absent 2", "dtrace_system 0", "dtrace_system 0", "3 1"]


@needs_root
@needs_program("setpriv")
def test_program_of_another_user_gets_a_copy_of_the_variables():
    text = 'BEGIN { n = 5; } proc:::exit { printf("%s %d", execname, ++n); } END { trace(n); }'
    result = calltime("dtrace", "-qn", text, "-c", "setpriv --reuid=65534 /bin/true")
    assert result.stdout == "true 66\n" and "true (pid" in result.stderr


def test_statistics(subject):
    text = "sysinfo::: { @[probename] = sum(arg0); }"
    assert counts(text, f"{subject} processes")["sysexec"] == 2
    assert [counts(text, f"{subject} thread processes")[name]
            for name in ("sysfork", "sysvfork")] == [1, 1]
    copied = counts(text, "dd if=/dev/zero of=/dev/null bs=1000 count=700 status=none")
    assert (copied["syswrite"], copied["writech"]) == (700, 700_000)
    assert 700 <= copied["sysread"] < 720 and 700_000 <= copied["readch"] < 720_000


def test_wildcards_for_stat_have_the_path_first():
    Path("file").touch()
    text = '''syscall::stat*:entry, syscall::lstat*:entry /copyinstr(arg0) == "file"/
        { printf("%s\\n", probefunc); }'''
    assert lines(text, "sh -c 'stat file >out; stat -L file >out; test -f file'") == [
        "lstat64", "stat64", "stat64"]


def test_time_off_the_processor():
    [off_ms] = lines("""syscall::clock_nanosleep:entry { self->sleeps = 1; }
        sched:::off-cpu /self->sleeps/ { self->left = timestamp; }
        sched:::on-cpu /self->left/ { @ = sum((timestamp - self->left) / 1000000); }
        syscall::clock_nanosleep:return { self->sleeps = self->left = 0; }""", "sleep 0.2")
    assert 200 <= int(off_ms) < 5000


def test_calls_that_do_not_block_stay_on_the_processor():
    [switches] = lines("BEGIN { @ = sum(0); } sched:::off-cpu { @ = sum(1); }",
                       "dd if=/dev/zero of=/dev/null bs=1 count=20000 status=none")
    assert int(switches) < 4000


def test_exit_in_begin_ends_the_program_quietly():
    text = "BEGIN { trace(1); exit(0); } syscall:::entry { trace(2); }"
    assert lines(text, "touch made") == ["1"]
    assert not Path("made").exists()


def test_stack_at_a_system_call(subject):
    frames = lines("syscall::getegid:entry { ustack(2); }", f"{subject} thread")
    assert [frame.split("+")[0] for frame in frames] == ["libc.so.6`syscall",
                                                         "dtrace_system`in_thread"]


def test_stack_through_calls_that_never_return(subject):
    frames = lines("syscall::exit_group:entry { ustack(); }", f"{subject} numbers")
    assert "libc.so.6`exit" in [frame.split("+")[0] for frame in frames]
    assert not [frame for frame in frames if re.search(r"`0x[0-9a-f]{12}", frame)]


@needs_attach
def test_attach_to_a_process_that_waits_in_a_call(subject):
    with subprocess.Popen([subject, "echo"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as program:
        def echo():
            program.stdin.write(b"x")
            assert program.stdout.read(1) == b"x"

        echo()
        text = 'BEGIN { printf("ready\\n"); } syscall::write:entry { @ = sum(arg2); }'
        with subprocess.Popen([CALLTIME, "dtrace", "-qn", text, "-p", str(program.pid)],
                              stdout=subprocess.PIPE, text=True) as tracer:
            assert tracer.stdout.readline() == "ready\n"
            for _ in range(5):
                echo()
            tracer.send_signal(signal.SIGINT)
            assert tracer.stdout.read().split() == ["5"]
        echo()
    assert program.returncode == 0


def example(name, command):
    result = calltime("dtrace", "-s", ROOT / "examples" / name, "-c", command)
    assert result.stderr == ""
    return [line.split() for line in result.stdout.splitlines() if line.strip()]


def test_example_syscall_times():
    rows = {row[0]: row[1:] for row in example("syscall_times.d", "sleep 0.2")}
    calls, errors, total_us, _, _ = rows["clock_nanosleep"]
    assert (calls, errors) == ("1", "0") and 200_000 <= int(total_us) < 5_000_000


def test_example_opened_files(subject):
    rows = [row[1:] for row in example("opened_files.d", f"{subject} files")]
    assert rows[-2:] == [["dtrace_system", "3", "0", f"{Path.cwd()}/data.txt"],
                         ["dtrace_system", "-1", "2", "absent.txt"]]


def test_example_started_processes():
    rows = example("started_processes.d", "sh -c 'sleep 0.1; /bin/false; true'")[1:]
    assert [row[3:] for row in rows] == [["0", "sleep", "0.1"], ["1", "/bin/false"],
                                         ["0", "sh", "-c", "sleep", "0.1;", "/bin/false;", "true"]]
    assert int(rows[0][2]) >= 100 and rows[0][1] == rows[2][0]
