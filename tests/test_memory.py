"""Memory follows the limits that the user sets, and counts stay exact within them."""
import resource

import pytest

from harness import WORKLOADS, Recording, build, calltime
from native import NATIVE, callers

FIB_20_CALLS = 21891


def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (8_000_000 * 1024,) * 2)


@pytest.mark.parametrize("options", [[], ["--time-all"], ["--instructions"]], ids=str)
def test_recording_within_8_gb_of_address_space(options):
    recording = Recording(build(WORKLOADS / "fib.c", "-O0"), 20, options=options,
                          preexec_fn=limit_address_space)
    assert callers(recording, "fib")["fib"] == FIB_20_CALLS - 1


def test_flow_and_scripts_within_8_gb_of_address_space():
    fib = build(WORKLOADS / "fib.c", "-O0")
    script = 'pid$target::fib:entry { @ = count(); } END { printa("calls %@d\\n", @); }'
    result = calltime("dtrace", "-q", "-n", script, "-c", f"{fib} 20",
                      preexec_fn=limit_address_space)
    assert f"calls {FIB_20_CALLS}\n" in result.stdout
    result = calltime("flow", "--only", "fib", "--", fib, 5, preexec_fn=limit_address_space)
    assert (result.stdout + result.stderr).count("-> fib") == 15


@pytest.mark.parametrize("options", [[], ["--context-limit", "1000"]], ids=str)
def test_170000_pairs_of_caller_and_callee(options):
    recording = Recording(build(NATIVE / "wide_table.c"), options=options)
    assert recording.result.stdout == "510000\n"
    assert [row["calls"] for row in recording.rows
            if row["name"].startswith("callee_")] == [3000] * 170
    assert list(callers(recording, "callee_c7").values()) == [3] * 1000
