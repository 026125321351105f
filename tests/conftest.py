import os

import pytest

from harness import BUILD

os.environ["XDG_CACHE_HOME"] = str(BUILD / "test-cache")


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
