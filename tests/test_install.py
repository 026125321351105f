"""An installed tree works after it is moved, and so does the content of the Debian package."""
import json
import os
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, WORKLOADS, build, run
from machine import needs_program


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved, déjà")


def fib_in(language):
    """A command that works out fib(15), and the name of its function."""
    if language == "java":
        succeed("javac", "-d", ".", WORKLOADS / "Fib.java")
    return {"native": lambda: ([build(WORKLOADS / "fib.c", "-O2")], "fib"),
            "ruby": lambda: (["ruby", WORKLOADS / "fib.rb"], "Object#fib"),
            "python": lambda: (["/usr/bin/python3", WORKLOADS / "fib.py"], "fib"),
            "java": lambda: (["java", "-cp", ".", "Fib"], "Fib.fib")}[language]()


def check_profiling(calltime, language):
    command, name = fib_in(language)
    assert succeed(calltime, "--", *command, "15") == "610\n"
    rows = json.loads(succeed(calltime, "report", "--function", name, "--format", "json"))
    assert [row["calls"] for row in rows if row["type"] == "func"] == [1973]


@pytest.mark.parametrize("language", [
    "native", "python", pytest.param("ruby", marks=needs_program("ruby")),
    pytest.param("java", marks=needs_program("javac"))])
def test_a_moved_installation_profiles(prefix, language):
    Path("calltime").symlink_to(prefix / "bin" / "calltime")
    check_profiling("./calltime", language)


def test_it_uses_its_own_adapters(prefix):
    findings = json.loads(succeed(prefix / "bin" / "calltime", "doctor", "--format", "json"))
    adapters = [row for row in findings if row["check"] in ("ruby", "python", "java")]
    assert len(adapters) == 3
    assert all(row["status"] == "ok" and str(prefix) in row["detail"] for row in adapters)
    assert str(ROOT) not in succeed("ldd", prefix / "bin" / "calltime")


def test_man_finds_the_page(prefix):
    env = {**os.environ, "MANPATH": str(prefix / "share" / "man")}
    assert "calltime report" in succeed("man", "calltime", env=env)


def test_the_dtrace_link_is_the_dtrace_command(prefix):
    assert succeed(prefix / "lib/calltime/bin/dtrace", "-qn", 'BEGIN { printf("hi"); exit(0); }',
                   "-c", "/bin/true").strip() == "hi"


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="not Debian or Ubuntu")
def test_the_package():
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", os.getcwd())
    package, = Path().glob("calltime_*.deb")
    depends = succeed("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libc6", "libglib2.0", "libsqlite3", "libzydis"))
    assert not any(name in depends for name in ("ruby", "python", "jre", "jdk"))
    succeed("dpkg-deb", "--extract", package, "root")
    assert Path("root/usr/share/man/man1/calltime.1.gz").exists()
    assert Path("root/usr/share/zsh/vendor-completions/_calltime").exists()
    check_profiling("root/usr/bin/calltime", "ruby")
