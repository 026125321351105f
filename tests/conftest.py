import os
import time

import pytest

from harness import BUILD, disagreements

os.environ["XDG_CACHE_HOME"] = str(BUILD / "test-cache")


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, and all the profiles that it records are checked."""
    monkeypatch.chdir(tmp_path)
    began = time.time_ns()
    yield
    for path in tmp_path.glob("*.db"):
        if path.is_file() and os.access(path, os.R_OK):
            assert not disagreements(path, began), path.name


def pytest_sessionfinish(session, exitstatus):
    """ctest selects tests by their marks, and it is no fault if that leaves a suite none."""
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and session.config.option.markexpr:
        session.exitstatus = pytest.ExitCode.OK
