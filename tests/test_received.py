"""A profile from someone else runs none of its SQL, and takes no more memory than its size."""
import os
import shutil
import sqlite3
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness import CALLTIME, calltime
from profiles import sample, table

pytestmark = pytest.mark.sanitized
PAGE = 4096
BOMB = "printf('%.*c', 900000000, 'x')"


@pytest.fixture(autouse=True)
def saved(scratch_directory):
    calltime("merge", "-o", "calltime.db", sample().save("sample.db"))


def alter(sql):
    with closing(sqlite3.connect("calltime.db")) as db:
        db.executescript(sql)


def redefine(name, definition):
    """Changes what a table is said to be, without running anything in the new definition."""
    with closing(sqlite3.connect("calltime.db")) as db, db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute("UPDATE sqlite_master SET sql = ? WHERE name = ?",
                   (f"CREATE TABLE {name} ({definition})", name))


def read_cheaply(command):
    """Gives a command's status and its errors, once it is seen to have taken little."""
    with subprocess.Popen(["prlimit", "--cpu=10", CALLTIME, command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True) as tool:
        errors = tool.stderr.read()
        _, status, usage = os.wait4(tool.pid, 0)
    assert usage.ru_maxrss < 200 << 10
    return os.waitstatus_to_exitcode(status), errors


def assert_refused(command, cause):
    status, errors = read_cheaply(command)
    assert status == 1 and "calltime.db is damaged" in errors and cause in errors


@pytest.mark.parametrize("name, columns, command", [
    ("notes", f"id INTEGER PRIMARY KEY, run, text AS ({BOMB})", "tree"),
    ("notes", "id INTEGER PRIMARY KEY, run, a, text AS (a || a)", "tree"),
    ("listing_names", f"id INTEGER PRIMARY KEY, name AS ({BOMB})", "source")])
def test_a_generated_column_is_not_computed(name, columns, command):
    alter("INSERT INTO listing_names VALUES (0, 'name')")
    redefine(name, columns)
    assert_refused(command, name)


def test_the_statistics_that_sqlite_reads_by_itself_are_not_computed():
    alter("CREATE INDEX mine ON contexts (calls); ANALYZE")
    slow = "instr(printf('%.*c', 40000, 'x'), printf('%.*c', 20000, 'x') || 'y')"
    alter("INSERT INTO sqlite_stat1 WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
          "LIMIT 5000) SELECT 'contexts', 'mine', '' FROM n")
    redefine("sqlite_stat1", f"tbl, idx, stat AS ({' + '.join([slow] * 10)})")
    assert read_cheaply("tree")[0] == 0


def test_a_virtual_table_is_not_opened():
    alter("DROP TABLE notes; CREATE VIRTUAL TABLE notes USING fts4(id, run, text)")
    assert_refused("tree", "module")


def test_what_a_user_adds_to_a_profile_does_no_harm():
    shutil.copy("calltime.db", "before.db")
    alter("CREATE INDEX mine ON contexts (user_ns + sys_ns) WHERE calls > 1; ANALYZE;"
          "CREATE VIEW slow AS SELECT * FROM report WHERE wall_excl_ns > 1e6;"
          f"CREATE TRIGGER t AFTER INSERT ON notes BEGIN SELECT {BOMB}; END;"
          "CREATE TABLE remarks (text CHECK (length(text) < 80))")
    assert table("report") == table("report", "before.db")


@pytest.mark.parametrize("key, cause", [("INTEGER PRIMARY KEY", "more than a file of its size"),
                                        ("INTEGER", "out of memory")])
def test_a_default_value_is_not_repeated_for_every_row(key, cause):
    alter(f"DROP TABLE notes; CREATE TABLE notes (id {key}, run);"
          "INSERT INTO notes WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n "
          "LIMIT 20000) SELECT i, 0 FROM n")
    redefine("notes", f"id {key}, run, text DEFAULT '{'x' * 200_000}'")
    assert_refused("tree", cause)


def test_rows_cannot_share_their_bytes():
    alter("INSERT INTO listing_targets VALUES (0, 0, printf('%.*c', 1000000, 'x'))")
    with closing(sqlite3.connect("calltime.db")) as db:
        [(root,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'listing_targets'")
    # The page's header says how many cells it has, and their offsets follow it.
    image, start = bytearray(Path("calltime.db").read_bytes()), (root - 1) * PAGE
    cell = image[start + 8:start + 10]
    count = min(500, (int.from_bytes(cell, "big") - 8) // 2)
    assert count > 10
    struct.pack_into(">H", image, start + 3, count)
    image[start + 8:start + 8 + 2 * count] = cell * count
    Path("calltime.db").write_bytes(image)
    assert_refused("source", "more than a file of its size")
