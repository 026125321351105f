"""Runs the built command and compiles the programs that it profiles."""
import contextlib
import hashlib
import json
import os
import re
import sqlite3
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CALLTIME_BUILD", ROOT / "build"))
CALLTIME = BUILD / "bin" / "calltime"
PROGRAMS = ROOT / "tests" / "programs"
HAZARDS = ROOT / "tests" / "hazards"
WORKLOADS = ROOT / "bench" / "workloads"
MS = 1_000_000

# What holds for each row of each recorded profile, in terms of the tables totals and functions.
RECURS = """f.id IN (WITH RECURSIVE up(function, at) AS (
    SELECT function, parent FROM contexts WHERE function = f.id UNION
    SELECT up.function, c.parent FROM up JOIN contexts c ON c.id = at)
    SELECT up.function FROM up JOIN contexts c ON c.id = at AND c.function = up.function)"""
ROW_RULES = [
    "p50_ns <= p99_ns AND p99_ns <= p999_ns AND p999_ns <= max_ns AND max_ns <= wall_incl_ns",
    "cpu_excl_ns <= wall_excl_ns AND cpu_incl_ns <= wall_incl_ns AND excl_max_ns <= wall_excl_ns",
    "incl_count = 0 OR partial_calls OR calls = 0"
    f" OR abs(1.0 * incl_sum_ns / incl_count * calls - wall_incl_ns) <= calls OR {RECURS}",
]


def run(*command, timeout=120, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=timeout, **options)


def calltime(*arguments, status=0, **options):
    """Runs calltime and checks its exit status, unless that is None."""
    result = run(CALLTIME, *arguments, **options)
    assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, result.stderr
    assert status is None or result.returncode == status, result.stderr
    return result


def header(source, key):
    """The values of a program's `// key: value` lines."""
    return re.findall(rf"^(?://|#) {key}: (.*)$", Path(source).read_text(), re.MULTILINE)


def expected_calls(source):
    pairs = (line.rsplit(" ", 1) for line in header(source, "expect"))
    return {name: int(calls) for name, calls in pairs}


def build(source, *flags, compiler=None):
    """Compiles C, C++ or Rust with the flags of its `// build:` line, then the given ones."""
    source = Path(source)
    compiler = compiler or "".join(header(source, "compiler"))
    compiler = compiler or {".c": "gcc", ".cpp": "g++", ".rs": "rustc"}[source.suffix]
    flags = [*" ".join(header(source, "build")).split(), *map(str, flags)]
    key = hashlib.sha1(repr((source, compiler, flags)).encode() + source.read_bytes()).hexdigest()
    program = BUILD / "test-programs" / key[:12] / source.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        draft = program.with_name(f"draft{os.getpid()}")
        result = run(compiler, source, "-o", draft, *flags)
        assert result.returncode == 0, result.stderr
        draft.rename(program)
    return program


class Saved:
    """A profile on disk, as the views show it."""

    def __init__(self, path="calltime.db"):
        self.path = Path(path).resolve()
        self.rows = self.view("report")

    def view(self, command, *arguments):
        return json.loads(calltime(command, self.path, "--format", "json", *arguments).stdout)

    def named(self, name):
        return [row for row in self.rows if row["name"] == name]

    def __getitem__(self, name):
        rows = self.named(name)
        assert len(rows) == 1, f"{len(rows)} rows named {name}"
        return rows[0]

    def calls(self, name):
        return sum(row["calls"] or 0 for row in self.named(name))


class Recording(Saved):
    """One `calltime record`, saved in the current directory."""

    def __init__(self, *command, options=(), output="calltime.db", **run_options):
        self.result = calltime("record", "-o", Path(output).resolve(), *options, "--", *command,
                               **run_options)
        super().__init__(output)


def disagreements(path, since_unix_ns):
    """How a profile contradicts itself, if it is one that was recorded since that moment."""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        try:
            (first, user, system), = db.execute(
                "SELECT min(started_unix_ns), sum(user_ns), sum(sys_ns) FROM runs")
            found = [f"{name}: not {rule}" for rule in ROW_RULES for name, in db.execute(
                f"SELECT name FROM totals JOIN functions f ON f.id = function WHERE NOT ({rule})")]
            found += [f"{name}: a slow call is above its max" for name, in db.execute(
                "SELECT name FROM slow_calls s JOIN contexts c ON c.id = context JOIN functions f"
                " ON f.id = function WHERE s.wall_ns > incl_max_ns OR cpu_ns > s.wall_ns")]
            (own_user, own_system, children), = db.execute(
                "SELECT total(user_ns), total(sys_ns), (SELECT count(DISTINCT run || ' ' || pid)"
                " - count(DISTINCT run) FROM processes) FROM contexts")
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return []  # Some tests damage a profile, and some write another kind of file.
    # The kernel's figures lack a child that nobody has waited for.
    is_covered = user and system is not None and not (
        children and own_user + own_system > user + system)
    if is_covered and (own_user > user or own_system > system):
        found.append(f"user {own_user} and sys {own_system} are above {user} and {system}")
    return found if (first or 0) >= since_unix_ns else []
