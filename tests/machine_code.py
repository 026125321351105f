"""What the tests of patching and of instruction counts share."""
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from harness import PROGRAMS, ROOT, WORKLOADS, Recording, build, expected_calls, run

sys.path.append(str(ROOT / "bench"))
import callgrind  # noqa: E402

CODE = PROGRAMS / "code"


def succeed(*command):
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def query(recording, sql, *values):
    with closing(sqlite3.connect(recording.path)) as database:
        return database.execute(sql, values).fetchall()


def record_unchanged(program, *arguments, **options):
    """Records a program, which must print what it does alone."""
    recording = Recording(program, *arguments, **options)
    assert recording.result.stdout == succeed(program, *arguments)
    return recording


def assert_expected_calls(recording, source):
    expected = expected_calls(source)
    assert {name: recording.calls(name) for name in expected} == expected


def addresses(program):
    """Of a program's code symbols, by name."""
    fields = (line.split() for line in succeed("nm", "--defined-only", program).splitlines())
    return {name: int(address, 16) for address, kind, name in fields if kind in "tTi"}


def build_awkward(*flags):
    succeed("gcc", "-O2", CODE / "awkward.c", CODE / "awkward.S", "-o", "awkward", *flags)
    return Path("awkward").resolve()


def build_sqlite():
    return build(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")


def run_callgrind(program, *arguments):
    succeed(*callgrind.COMMAND, program, *arguments)
    return callgrind.read(program)


def assert_calls_equal(recording, program, theirs):
    ours = callgrind.calls_in(recording.path, program)
    assert len(ours) > 0.99 * len(theirs.calls)
    assert callgrind.differences(ours, theirs.calls) == {}


def assert_instructions_equal(recording, program, theirs):
    ours = callgrind.executed_in(recording.path, program)
    assert len(theirs.executed) - len(ours) < 50, "only start-up code is left out"
    assert callgrind.differences(ours, theirs.executed) == {}
