import os

import pytest

from harness import BUILD

os.environ["XDG_CACHE_HOME"] = str(BUILD / "test-cache")


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_sessionfinish(session, exitstatus):
    """ctest selects tests by their marks, and it is no fault if that leaves a suite none."""
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and session.config.option.markexpr:
        session.exitstatus = pytest.ExitCode.OK
