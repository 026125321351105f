"""Runs the built command and compiles the programs that it profiles."""
import hashlib
import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CALLTIME_BUILD", ROOT / "build"))
CALLTIME = BUILD / "bin" / "calltime"
PROGRAMS = ROOT / "tests" / "programs"
HAZARDS = ROOT / "tests" / "hazards"
WORKLOADS = ROOT / "bench" / "workloads"
MS = 1_000_000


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
