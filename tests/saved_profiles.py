"""
Profiles that releases saved, with what each release's own binary printed for them.

A folder in tests/saved/ is named after a release. It holds NAME.db.gz, recorded by that release
from a program in tests/programs/, and NAME.json.gz, which this file writes when it is run:

    python3 tests/saved_profiles.py RELEASE/bin/calltime tests/saved/RELEASE

The profiles hold no code but the project's own. Where a recording listed some of the C library's,
those rows were deleted, and the release's `merge` saved it again.
"""
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

SAVED = Path(__file__).resolve().parent / "saved"

VIEWS = ["report", "report --by module", "report --by thread", "report --by process",
         "report --by run", "report --sections", "report --unmeasured", "callers",
         "callers --clock cpu", "tree", "tree --clock cpu", "dist", "startup",
         "diff calltime.db calltime.db"]
LISTINGS = ["source --full", "disasm --full"]
EXPORTS = ["folded", "folded --clock cpu", "callgrind", "speedscope", "pprof"]
SQL_VIEWS = ["report", "thread_report", "edges", "stacks", "latencies", "unmeasured"]


def unpack(packed, folder):
    Path(folder, "calltime.db").write_bytes(gzip.decompress(packed.read_bytes()))


def outputs_of(packed):
    return packed.with_name(packed.name.replace(".db.gz", ".json.gz"))


def printed_by_release(packed):
    return json.loads(gzip.decompress(outputs_of(packed).read_bytes()))


def output_of(binary, command):
    """Runs a command on ./calltime.db. pprof is unzipped, and its bytes are given as Latin-1."""
    environment = {key: value for key, value in os.environ.items() if key != "COLUMNS"}
    result = subprocess.run([binary, *command.split()], capture_output=True, env=environment)
    assert result.returncode == 0, result.stderr
    if "pprof" in command:
        return gzip.decompress(result.stdout).decode("latin-1")
    return result.stdout.decode()


def rows_of_sql_view(path, view):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(f"SELECT * FROM {view}")]


def print_everything(binary):
    commands = [f"{view} --top 0 --format {form}" for view in VIEWS
                for form in ("text", "csv", "json")]
    commands += [f"{listing} --top 0 --format json" for listing in LISTINGS]
    commands += [f"export --format {form}" for form in EXPORTS]
    printed = {command: output_of(binary, command) for command in commands}
    return printed | {f"sql {view}": rows_of_sql_view("calltime.db", view) for view in SQL_VIEWS}


def main(binary, folder):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for packed in sorted(folder.glob("*.db.gz")):
            unpack(packed, scratch)
            text = json.dumps(print_everything(binary), indent=0).encode()
            outputs_of(packed).write_bytes(gzip.compress(text, mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
