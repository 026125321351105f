"""calltime's counts equal a random program's own. CALLTIME_SEEDS=N tries more programs."""
import itertools
import os
from pathlib import Path

import pytest

from machine_code import addresses, query, record_unchanged, succeed
from random_program import random_program

BUILDS = ["gcc -O2", "clang -O2", "gcc -Os", "clang -Oz", "gcc -O0", "clang -O1 -fno-pie -no-pie",
          "gcc -O3 -fno-pie -no-pie", "gcc -O1 -fcf-protection=full",
          "clang -O3 -fcf-protection=full", "gcc -O2 -fno-align-functions -fno-align-jumps",
          "clang -O0"]
SEEDS = range(int(os.environ.get("CALLTIME_SEEDS", len(BUILDS))))


@pytest.mark.parametrize("seed, compiler", zip(SEEDS, itertools.cycle(BUILDS)))
def test_counts_equal_the_programs_own(seed, compiler):
    Path("random.c").write_text(random_program(seed))
    succeed(*compiler.split(), "-w", "random.c", "-o", "named")
    succeed("strip", "named", "-o", "bare")
    bare_names = {name: f"bare+{address:#x}" for name, address in addresses("named").items()}
    for program, options in (("named", []), ("bare", []), ("named", ["--instructions"])):
        recording = record_unchanged(f"./{program}", options=options)
        own = dict(line.split() for line in recording.result.stdout.splitlines()[:-1])
        names = {name: bare_names[name] if program == "bare" else name for name in own}
        assert {name: str(recording.calls(names[name])) for name in own} == own
        assert query(recording, "SELECT caller FROM edges WHERE callee = 'printf'") == [("main",)]
