"""record --instructions counts every instruction and branch exactly."""
import pytest

from harness import HAZARDS, Recording, build
from machine_code import (CODE, assert_calls_equal, assert_expected_calls,
                          assert_instructions_equal, build_awkward, build_sqlite, query,
                          record_unchanged, run_callgrind)

COUNTING = ["--instructions"]


def counts_of(recording, name):
    """(executed, taken) for each instruction of a function that ran, by address."""
    return query(recording, "SELECT executed, taken FROM instructions JOIN functions ON function = "
                 "functions.id WHERE name = ? AND executed ORDER BY instructions.address", name)


@pytest.mark.sanitized
def test_threads_and_branches():
    recording = Recording(build(CODE / "counted.c"), options=COUNTING)
    rounds = 4 * 500_000
    assert counts_of(recording, "spin") == [
        (rounds, None), (rounds, rounds // 4), (rounds * 3 // 4, None), (rounds, None),
        (rounds, rounds - 4), (4, None)]
    assert recording["spin"]["instructions"] == 4 * rounds + rounds * 3 // 4 + 4


def test_calls_that_do_not_return():
    recording = Recording(build(CODE / "counted.c"), options=COUNTING)
    counts = [count for count, _ in counts_of(recording, "interrupted")]
    assert counts == sorted(counts, reverse=True) and set(counts) == {10, 5}


def test_sqlite_equals_callgrind():
    program = build_sqlite()
    recording = record_unchanged(program, 1000, options=COUNTING)
    theirs = run_callgrind(program, 1000)
    assert_instructions_equal(recording, program, theirs)
    assert_calls_equal(recording, program, theirs)
    assert recording["malloc"]["instructions"] > recording["malloc"]["calls"]


def test_exceptions_equal_callgrind():
    program = build(HAZARDS / "throw_rethrow.cpp")
    assert_instructions_equal(record_unchanged(program, options=COUNTING), program,
                              run_callgrind(program))


@pytest.mark.sanitized
def test_awkward_assembly():
    recording = record_unchanged(build_awkward(), options=COUNTING)
    assert_expected_calls(recording, CODE / "awkward.c")
    assert counts_of(recording, "short_loop") == [(36, None), (36, 28), (8, None), (8, None)]
    assert counts_of(recording, "starts_with_jrcxz")[1:4] == [(8, 0), (36, None), (36, 28)]
    assert [count for count, _ in counts_of(recording, "table_in_text")[-5:]] == [2, 4, 6, 8, 8]


def test_only_chosen_functions_are_counted():
    recording = record_unchanged(build_awkward(), options=[*COUNTING, "--only", "four_bytes"])
    assert recording["four_bytes"]["instructions"] == 2 * 16
    assert counts_of(recording, "main") == []
