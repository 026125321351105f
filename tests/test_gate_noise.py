"""diff --fail-above on real recordings, made on a busy machine."""
import itertools
import random
import subprocess
import sys

import pytest

from harness import PROGRAMS, build, calltime
from profiles import blamed, gate

STAGES = PROGRAMS / "views" / "stages.c"


@pytest.fixture
def busy_machine():
    """A neighbour that works and rests by turns."""
    work = "import time\nfor i in range(200):\n sum(range(3_000_000)); time.sleep(i % 3 / 20)"
    with subprocess.Popen([sys.executable, "-c", work]) as neighbour:
        yield
        neighbour.kill()


@pytest.mark.timed
def test_identical_runs_pass_and_a_planted_regression_fails(busy_machine):
    def record(name, *arguments):
        calltime("-q", "-o", f"{name}.db", "--", build(STAGES), *arguments)
        return f"{name}.db"

    def merge(name, paths):
        calltime("merge", "-o", name, *paths)
        return name

    same, slower = [], []
    for i in range(8):
        same += [record(f"same{i}a"), record(f"same{i}b")]
        slower.append(record(f"slower{i}", 30))

    dice = random.Random(1)
    alarms = [gate(*pair) for pair in dice.sample(list(itertools.permutations(same, 2)), 100)]
    for _ in range(25):
        chosen = dice.sample(same, 10)
        pair = merge("a.db", chosen[:5]), merge("b.db", chosen[5:])
        alarms += [gate(*pair), gate(*reversed(pair))]
    false_alarms = [result.stderr for result in alarms if result.returncode]
    assert len(false_alarms) <= len(alarms) / 50, false_alarms

    old = merge("old.db", same)
    assert ("checksum", "main > checksum") in blamed(gate(old, merge("new.db", slower)))
    assert ("validate", "main > parse > validate") in blamed(gate(old, record("added", 0, 60)))
