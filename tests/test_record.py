"""The record command: filters, bad input, and the distribution's own programs."""
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from harness import CALLTIME, WORKLOADS, Recording, Saved, build, calltime, run
from machine import needs_root
from native import NATIVE, started_calltime, wait_until

pytestmark = pytest.mark.sanitized
NOBODY = 65534


def refusal(*arguments, status):
    result = calltime(*arguments, status=status)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def executable(name, content):
    Path(name).write_bytes(content)
    Path(name).chmod(0o755)
    return f"./{name}"


def test_only_and_skip_choose_functions_and_modules():
    program = build(NATIVE / "processes.c")

    def counted(*options):
        rows = Recording(program, "work", options=options).rows
        return {row["name"] for row in rows if row["type"] == "func" and row["calls"]}

    assert counted("--only", "st[a-e]?", "--only", "work") == {"step", "work"}
    assert counted("--only", "processes", "--skip", "*_*", "--skip", "step") >= {"main", "work"}
    assert "step" not in counted("--skip", "step")
    assert "exit" in counted("--only", "libc") - counted("--skip", "libc.so.6")


def test_a_pattern_that_matches_nothing():
    Recording("true")
    earlier = Path("calltime.db").read_bytes()
    assert "'no_such*' matched no function" in refusal("--only", "no_such*", "--", "true",
                                                       status=125)
    assert Path("calltime.db").read_bytes() == earlier
    assert "'absent' matched no" in calltime("--skip", "absent", "--", "true").stderr


def test_commands_that_cannot_run():
    elf = bytearray(Path(shutil.which("true")).read_bytes())
    arm = executable("arm", elf[:18] + b"\xb7\x00" + elf[20:])
    small = executable("small", elf[:4] + b"\x01" + elf[5:])
    Path("plain").touch()
    assert "not found" in refusal("--", "no-such-command", status=127)
    assert "No such file" in refusal("--", "./missing", status=127)
    assert "Permission denied" in refusal("--", "./plain", status=126)
    assert "directory" in refusal("--", "/", status=126)
    assert "32-bit" in refusal("--", small, status=126)
    assert "processor" in refusal("--", arm, status=126)
    assert "interpreter" in refusal("--", executable("crlf", b"#!/bin/sh\r\ntrue\r\n"), status=127)
    assert "no command" in refusal("record", status=125)
    assert "positive time" in refusal("record", "--delay", "soon", "--", "true", status=125)
    assert not Path("calltime.db").exists()


@needs_root
def test_setuid_programs_are_refused_or_left_alone():
    shutil.copy(shutil.which("id"), "privileged")
    os.chown("privileged", NOBODY, NOBODY)
    os.chmod("privileged", 0o4755)
    assert "setuid" in refusal("--", "./privileged", status=126)
    result = calltime("--", "sh", "-c", "./privileged -u")
    assert result.stdout == run("./privileged", "-u").stdout
    assert "setuid" in result.stderr


def test_an_unwritable_output_is_found_before_the_run():
    assert "missing/out.db" in refusal("-o", "missing/out.db", "--", "touch", "ran", status=125)
    assert not Path("ran").exists()


def test_paths_with_spaces_and_accents():
    Path("dé jà").mkdir()
    copy = shutil.copy(build(NATIVE / "processes.c"), "dé jà/mon prøgram")
    recording = Recording(copy, "work", output="dé jà/résultat 1.db")
    assert recording["work"]["module"] == str(Path(copy).resolve())


def test_the_output_name_takes_the_pid():
    pid = calltime("-o", "run-%p.db", "--", "sh", "-c", "echo $$").stdout.strip()
    assert Saved(f"run-{pid}.db").calls("main") == 1


def test_memory_and_size_stay_flat_in_a_longer_run():
    fib = build(WORKLOADS / "fib.c", "-O2")
    sizes = [Recording(fib, n, output=f"{n}.db").path.stat().st_size for n in (29, 34)]
    assert sizes[1] < 1.3 * sizes[0]


@needs_root
def test_an_unprivileged_user():
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY, NOBODY)
        tool = shutil.copy(CALLTIME, home)
        result = run(tool, "--", "sqlite3", ":memory:", "select 6 * 7", cwd=home, user=NOBODY,
                     group=NOBODY, extra_groups=[], env={"HOME": home, "PATH": "/usr/bin"})
        assert (result.returncode, result.stdout) == (0, "42\n"), result.stderr
        assert Saved(f"{home}/calltime.db").calls("sqlite3_step") > 0
        assert Path(home, ".cache/calltime").stat().st_mode & 0o077 == 0


def test_zstd_with_threads():
    Path("input").write_bytes(Path(shutil.which("zstd")).read_bytes() * 8)
    recording = Recording("zstd", "-q", "-T2", "-3", "input", "-o", "profiled.zst")
    run("zstd", "-q", "-T2", "-3", "input", "-o", "alone.zst")
    assert Path("profiled.zst").read_bytes() == Path("alone.zst").read_bytes()
    assert len(recording.view("report", "--by", "thread")) > 3
    assert recording.calls("pthread_create") >= 2


def test_redis_under_load():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with started_calltime("--", "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                          "--logfile", "log") as tool:
        wait_until(lambda: run("redis-cli", "-p", port, "ping").stdout == "PONG\n")
        run("redis-benchmark", "-p", port, "-t", "incr", "-n", 2000, "-c", 5, "-q")
        assert run("redis-cli", "-p", port, "get", "counter:__rand_int__").stdout == "2000\n"
        run("redis-cli", "-p", port, "shutdown")
        assert tool.wait() == 0
    assert Saved().calls("incrCommand") == 2000
