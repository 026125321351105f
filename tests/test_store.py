"""The profile as a file: what is refused, what is never damaged, and its SQL views."""
import os
import random
import re
import resource
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from harness import MS, ROOT, calltime
from profiles import refusal, sample, table

pytestmark = pytest.mark.sanitized


@pytest.fixture(autouse=True)
def saved(scratch_directory):
    """A profile that calltime itself wrote."""
    calltime("merge", "-o", "calltime.db", sample().save("sample.db"))
    return Path("calltime.db")


def query(sql):
    with closing(sqlite3.connect("calltime.db")) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql)]


def alter(sql):
    with closing(sqlite3.connect("calltime.db")) as db:
        db.executescript(sql)


def test_saving_changes_no_number():
    for view in "report", "tree", "dist", "callers":
        assert table(view) == table(view, "sample.db")


def test_a_profile_in_wal_mode():
    with closing(sqlite3.connect("calltime.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("UPDATE functions SET name = 'renamed' WHERE name = 'main'")
        assert table("report") == table("report", "sample.db")
        assert "calltime.db-wal are not read" in calltime("report").stderr
    assert "renamed" in calltime("report").stdout and "-wal" not in calltime("report").stderr


def test_files_that_are_not_profiles(saved):
    assert "No such file or directory" in refusal("report", "nowhere.db")
    assert "Is a directory" in refusal("report", ".")
    assert "is not a calltime profile" in refusal("report", "/bin/sh")
    os.mkfifo("pipe")
    assert "not a regular file" in refusal("report", "pipe")
    alter("PRAGMA user_version = 3")
    assert "newer calltime" in refusal("report")
    alter("PRAGMA application_id = 0")
    assert "a SQLite database, but not a calltime profile" in refusal("report")
    saved.write_bytes(b"")
    assert "is empty" in refusal("report")
    saved.unlink()
    assert "record one with" in refusal("report")


@pytest.mark.parametrize("size", [7, 99, 4096, -1])
def test_a_truncated_profile(saved, size):
    saved.write_bytes(saved.read_bytes()[:size])
    assert "calltime.db is truncated" in refusal("report")


@pytest.mark.parametrize("sql, cause", [
    ("UPDATE contexts SET parent = 3 WHERE id = 1", "row 1 of contexts has an impossible parent"),
    ("UPDATE contexts SET parent = id", "impossible parent"),
    ("UPDATE contexts SET function = 4294967296", "impossible function"),
    ("UPDATE contexts SET thread = NULL", "impossible thread"),
    ("UPDATE contexts SET wall_ns = -5", "impossible wall_ns"),
    ("UPDATE contexts SET calls = 'many'", "impossible calls"),
    ("UPDATE contexts SET wall_ns = 9223372036854775807", "too large"),
    ("UPDATE functions SET type = 'other'", "impossible type"),
    ("UPDATE functions SET incl_buckets = '{\"9\":1,\"3\":1}'", "impossible incl_buckets"),
    ("UPDATE functions SET incl_buckets = '{\"9\":1'", "impossible incl_buckets"),
    ("DELETE FROM functions WHERE id = 2", "row 2 of functions is missing"),
    ("DROP TABLE threads", "no such table"),
    ("DROP TABLE notes; CREATE VIEW notes AS WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL "
     "SELECT id + 1 FROM n) SELECT id, 0 AS run, '' AS text FROM n", "damaged")])
def test_a_damaged_profile(sql, cause):
    alter(sql)
    line = refusal("report", timeout=20)
    assert "calltime.db is damaged: " in line and cause in line


def test_flipped_bytes_never_crash_a_view(saved):
    whole, dice = saved.read_bytes(), random.Random(1)
    used = [i for i, byte in enumerate(whole) if byte and i > 3 * 4096]
    commands = [["report"], ["callers"], ["tree"], ["dist"], ["startup"],
                ["export", "--format", "pprof"], ["diff", "sample.db", "calltime.db"],
                ["report", "--mine"],
                ["diff", "sample.db", "calltime.db", "--fail-above", "wall_incl=0"],
                ["merge", "-o", "out.db", "calltime.db", "sample.db"]]
    for attempt in range(64):
        damaged = bytearray(whole)
        for place in dice.sample(used, 6):
            damaged[place] = dice.randrange(256)
        saved.write_bytes(damaged)
        assert calltime(*commands[attempt % len(commands)], status=None).returncode in (0, 1, 2)


def test_a_failed_save_leaves_the_earlier_profile(saved):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    before = saved.read_bytes()
    assert "cannot write calltime.db: File too large" in refusal(
        "merge", "-o", saved, "sample.db", "sample.db", preexec_fn=limit)
    assert saved.read_bytes() == before and sorted(os.listdir()) == ["calltime.db", "sample.db"]


def test_outputs_that_cannot_be_written():
    assert "cannot write no/a.db: No such file" in refusal("merge", "-o", "no/a.db", "sample.db")
    assert "Is a directory" in refusal("merge", "-o", ".", "sample.db")
    assert "No space left" in refusal("merge", "-o", "/dev/full", "sample.db")


def test_a_link_and_permissions_survive_a_save(saved):
    saved.chmod(0o600)
    Path("link.db").symlink_to(saved)
    calltime("merge", "-o", "link.db", "sample.db", sample(start=1).save("later.db"))
    assert Path("link.db").is_symlink() and stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert len(query("SELECT * FROM runs")) == 2


@pytest.mark.parametrize("name", ["é ü.db", os.fsdecode(b"\xff\xfe.db"), "file:a?mode=ro",
                                  ":memory:", "x" * 255])
def test_any_name_in_any_locale(name):
    env = {**os.environ, "LC_ALL": "C"}
    calltime("merge", "-o", name, "sample.db", env=env)
    assert os.path.exists(name) and table("report", name, env=env) == table("report")


def test_sql_views_agree_with_the_commands():
    printed = {row["name"]: row for row in table("report")[1:]}
    rows = query("SELECT * FROM report")
    assert len(rows) == len(printed)
    for row in rows:
        del row["function"]
        assert row.items() <= printed[row["name"]].items()
    assert query("SELECT caller, calls FROM edges WHERE callee = 'memset' ORDER BY calls") == [
        {"caller": "worker", "calls": 2000}, {"caller": "parse", "calls": 5000}]
    assert query("SELECT stack, wall_excl_ns FROM stacks WHERE name = 'nanosleep'") == [
        {"stack": "worker;nanosleep", "wall_excl_ns": 300 * MS}]
    assert query("SELECT sum(count) AS n FROM latencies "
                 "WHERE name = 'parse' AND kind = 'inclusive' AND from_ns > 2000") == [{"n": 4}]
    assert query("SELECT tid, calls FROM thread_report WHERE name = 'memset' ORDER BY tid") == [
        {"tid": 100, "calls": 5000}, {"tid": 101, "calls": 2000}]
    assert len(query("SELECT * FROM unmeasured")) == 2


def test_the_manual_has_every_column_and_its_queries_run():
    manual = (ROOT / "docs" / "file-format.md").read_text()
    for part in query("SELECT name FROM sqlite_master WHERE name NOT LIKE 'listing%'"):
        line = re.search(rf"^\| `{part['name']}` \|.*", manual, re.M).group()
        for column in query(f"PRAGMA table_info({part['name']})"):
            assert column["name"] == "id" or f"`{column['name']}`" in line, part
    examples = re.findall(r"```sql\n(.*?)```", manual, re.S)
    assert examples and all(query(sql) for sql in examples)
