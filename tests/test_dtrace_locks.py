"""The plockstat provider of D scripts."""
import errno

import pytest

from harness import PROGRAMS, ROOT, build, calltime
from machine import needs_program

SOURCE = PROGRAMS / "dtrace_locks.c"


@pytest.fixture(scope="module", params=[
    pytest.param(("gcc",), marks=pytest.mark.sanitized), ("gcc", "-static"),
    pytest.param(("musl-gcc",), marks=needs_program("musl-gcc")),
    pytest.param(("musl-gcc", "-static"), marks=needs_program("musl-gcc"))], ids=" ".join)
def subject(request):
    return build(SOURCE, *request.param[1:], compiler=request.param[0])


def trace(text, command):
    result = calltime("dtrace", "-qn", text, "-c", command)
    assert result.stderr == ""
    return [line.split() for line in result.stdout.splitlines() if line]


def firings(command):
    """Those on the program's own locks, with the arguments after the lock."""
    rows = trace('plockstat$target::: { printf("%A %s %d %d\\n", arg0, probename, arg1, arg2); }',
                 command)
    return [" ".join(rest) for lock, *rest in rows
            if lock.split("`")[-1] in ("mutex", "c11_mutex", "rwlock")]


ACQUIRE, RELEASE = "mutex-acquire 0 0", "mutex-release 0 0"


@pytest.mark.parametrize("case, expected", {
    "recursive": [ACQUIRE, "mutex-acquire 1 0", "mutex-release 1 0", RELEASE],
    "errors": [f"mutex-error {errno.EPERM} 0", ACQUIRE, f"mutex-error {errno.EDEADLK} 0", RELEASE],
    "condition": [ACQUIRE, RELEASE] * 2,
    "c11": [ACQUIRE, RELEASE],
    "contended": [ACQUIRE, "mutex-spin 0 0", "mutex-spun 0 0", "mutex-block 0 0", RELEASE,
                  "mutex-blocked 1 0", ACQUIRE, RELEASE]}.items())
def test_mutex(subject, case, expected):
    assert firings(f"{subject} {case}") == expected


def test_cancelled_wait_takes_the_mutex_again(subject):
    assert firings(f"{subject} cancelled") == [ACQUIRE, RELEASE] * 2


def test_rwlock(subject):
    rows = firings(f"{subject} shared")
    # Only glibc asks the kernel to wait until a time that has passed.
    assert rows[1:-6] in ([], ["rw-block 1 0", "rw-blocked 1 0"])
    assert rows[:1] + rows[-6:] == [
        "rw-acquire 0 0", f"rw-error 1 {errno.ETIMEDOUT}", "rw-block 1 0", "rw-release 0 0",
        "rw-blocked 1 1", "rw-acquire 1 0", "rw-release 1 0"]


def test_holds_never_overlap(subject):
    rows = trace("""plockstat$target:::mutex-acquire { @[usym(arg0), ++holders[arg0]] = count(); }
        plockstat$target:::mutex-release { holders[arg0]--; }""", f"{subject} crowd")
    assert [rest for lock, *rest in rows if lock.endswith("`mutex")] == [["1", "80000"]]


def test_stack_of_a_wait():
    frames = trace("plockstat$target:::mutex-block { ustack(2); }", f"{build(SOURCE)} contended")
    assert [frame.split("+")[0] for [frame] in frames] == ["libc.so.6`pthread_mutex_lock",
                                                           "dtrace_locks`take_mutex"]


def test_program_without_symbols_is_refused():
    result = calltime("dtrace", "-n", "plockstat$target:::mutex-block", "-c",
                      build(SOURCE, "-static", "-s"), status=1)
    assert "the symbols of the locking functions" in result.stderr


def test_example():
    result = calltime("dtrace", "-s", ROOT / "examples/lock_times.d", "-c",
                      f"{build(SOURCE)} contended")
    lock, waited_us, waits, held_us, holds = result.stdout.strip().splitlines()[-1].split()
    assert (lock, waits, holds) == ("dtrace_locks`mutex", "1", "2")
    assert 100_000 < int(waited_us) < 5_000_000 and 200_000 <= int(held_us) < 5_000_000
