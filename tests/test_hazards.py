"""The programs that break other profilers give their own output and exact counts, in every mode."""
import pytest

from harness import HAZARDS, Recording, build, expected_calls, header, run
from machine import needs_cpu_flag

NATIVE = [pytest.param(path, marks=[needs_cpu_flag(flag) for flag in header(path, "cpu")])
          for path in sorted(HAZARDS.iterdir()) if path.suffix in (".c", ".cpp")]


def shell_status(result):
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


@pytest.mark.parametrize("mode", ["default", "time-all", "instructions", "only"])
@pytest.mark.parametrize("source", NATIVE, ids=lambda path: path.stem)
def test_hazard(source, mode):
    program = build(source)
    expected = expected_calls(source)
    options = {
        "default": [],
        "only": [f"--only={name}" for name in expected]
    }.get(mode, [f"--{mode}"])
    alone = run(program)
    recording = Recording(program, options=options, status=shell_status(alone))
    assert recording.result.stdout == alone.stdout
    assert {name: recording.calls(name) for name in expected} == expected
    assert sum(row["wall_excl_ns"]
               for row in recording.rows) == 2 * recording["<Total>"]["wall_incl_ns"]
