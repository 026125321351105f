"""Helpers for the tests of the recorder on the programs in programs/native."""
import subprocess
import time
from contextlib import contextmanager

from harness import CALLTIME, PROGRAMS, Recording, build, run

NATIVE = PROGRAMS / "native"


def with_mock_folder(folder, command="true"):
    """A prefix for a command that sees the folder empty, but for what `command` puts there."""
    return ["unshare", "-Urm", "sh", "-c",
            f'mount -t tmpfs none {folder} && (cd {folder} && {command}) && exec "$@"', "sh"]


def syscall_numbers(*names):
    source = "#include <sys/syscall.h>\n" + " ".join(f"SYS_{name}" for name in names)
    return run("gcc", "-E", "-P", "-", input=source).stdout.split()


def scene(source, name, *arguments, flags=(), **options):
    return Recording(build(NATIVE / source, *flags), name, *arguments, **options)


def callers(recording, name):
    """The calls of a function by each of its callers."""
    rows = recording.view("callers", "--function", name)
    return {row["name"]: row["calls"] for row in rows if row["role"] == "caller"}


def clocked(recording):
    """What the program's own clock saw: for each name, a list of nanoseconds."""
    seen = {}
    for line in recording.result.stdout.splitlines():
        name, nanoseconds = line.split()
        seen.setdefault(name, []).append(int(nanoseconds))
    return seen


def own_cost(recording):
    """The nanoseconds that calltime has taken out of the times."""
    return int(run("sqlite3", recording.path, "SELECT overhead_ns FROM runs").stdout)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextmanager
def started(*command, **options):
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen([str(word) for word in command], text=True,
                          **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def started_calltime(*arguments, **options):
    return started(CALLTIME, *arguments, **options)
