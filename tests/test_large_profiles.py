"""What calltime does only for profiles with very many calling contexts or very much code."""
import json
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import build, calltime
from profiles import Profile, refusal, table

pytestmark = pytest.mark.sanitized

PACKED_FROM = 100_000
COLUMNS = "id, parent, thread, function, calls, wall_ns, user_ns, sys_ns"


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def write_random_trees(path, count):
    """Three threads whose rows are mixed, with every value that a packed row can leave out."""
    rng = random.Random(1)
    p = Profile()
    threads = [[], [], []]
    p.thread(101, "second"), p.thread(102, "third")
    functions = [p.function(f"f{n}") for n in range(200)]
    thread = 0
    for _ in range(count):
        thread = rng.randrange(3) if rng.random() < 0.01 else thread
        rows = threads[thread]
        parent = rng.choice([rows[-1], rng.choice(rows), None]) if rows else None
        user, system, off = (rng.choice([0, 0, 1, 300, 1 << 33]) for _ in range(3))
        rows.append(p.add("contexts", parent=parent, thread=thread, function=rng.choice(functions),
                          calls=rng.choice([None, 0, 1, 1, 70000]), wall_ns=user + system + off,
                          user_ns=user, sys_ns=system))
    return p.save(path)


def test_packed_contexts_lose_nothing():
    calltime("merge", "-o", "packed.db", write_random_trees("plain.db", PACKED_FROM))
    assert query("packed.db", "PRAGMA user_version") == [(2,)]
    assert query("packed.db", "PRAGMA integrity_check") == [("ok",)]
    everything = f"SELECT {COLUMNS} FROM contexts ORDER BY id"
    assert query("packed.db", everything) == query("plain.db", everything)
    added_later = "SELECT DISTINCT suspended_ns, call_site FROM contexts"
    assert query("packed.db", added_later) == [(None, 0)]
    for options in [], ["--by", "thread"]:
        assert table("report", "packed.db", *options) == table("report", "plain.db", *options)

    calls = query("plain.db", "SELECT sum(calls) FROM contexts")
    for view in "report", "thread_report", "edges", "stacks":
        assert query("packed.db", f"SELECT sum(calls) FROM {view}") == calls

    for damage, cause in [("rows_to_parent = 0", "parent"), ("rows_to_parent = 99", "parent"),
                          ("root_thread = 3", "thread"),
                          ("off_cpu_ns = 9223372036854775807, sys_ns = 1", "wall_ns")]:
        Path("damaged.db").write_bytes(Path("packed.db").read_bytes())
        with closing(sqlite3.connect("damaged.db")) as db:
            db.executescript(f"UPDATE packed_contexts SET {damage} WHERE id = 7")
        assert f"row 7 of contexts has an impossible {cause}" in refusal("report", "damaged.db")


def test_a_small_profile_keeps_the_first_format():
    calltime("merge", "-o", "small.db", write_random_trees("plain.db", 1000))
    assert query("small.db", "PRAGMA user_version") == [(1,)]
    assert ("contexts",) in query("small.db", "SELECT name FROM sqlite_master WHERE type = 'table'")


def test_the_summary_of_many_like_processes_agrees_with_the_report():
    """Each child has 2 ** 14 contexts, and the summary joins their trees."""
    levels = 12
    lines = ["#include <sys/wait.h>", "#include <unistd.h>", "void f0(void) {}"]
    for n in range(1, levels + 1):
        lines += [f"void {side}{n}(void) {{ f{n - 1}(); }}" for side in ("left", "right")]
        lines += [f"void f{n}(void) {{ left{n}(); right{n}(); }}"]
    lines += ["int main(void) { for (int i = 0; i < 4; i++) {",
              f"if (!fork()) {{ f{levels}(); _exit(0); }} wait(0); }} }}"]
    Path("tree.c").write_text("\n".join(lines))
    summary = calltime("--", build(Path("tree.c").resolve(), "-falign-functions=32")).stderr
    assert query("calltime.db", "SELECT count(*) FROM contexts")[0][0] > 4 * 3 * 2**levels

    def rows(text):
        return {line.split()[-1]: line.split()[:4] for line in text.splitlines()
                if re.search(r"(<Total>| (f|left|right)\d+)$", line)}

    all_functions = rows(summary.rpartition("All functions:")[2])
    assert "<Total>" in all_functions
    assert all_functions.items() <= rows(calltime("report", "--top", "1000").stdout).items()


def test_code_without_lines_or_samples_is_kept_up_to_a_limit():
    count, size = 24, 64 << 10
    body = f'asm("jmp 1f; .fill {size}, 1, 0x90; 1:");'
    lines = [f"void cold{n}(void) {{ {body} }}" for n in range(count)]
    lines += ["int main(void) {", *(f"cold{n}();" for n in range(count)), "}"]
    Path("bulky.c").write_text("\n".join(lines))

    def kept(*options, flags=()):
        calltime("record", "-q", *options, "--", build(Path("bulky.c").resolve(), "-O0", *flags))
        return dict(query("calltime.db", """
            SELECT name, id IN (SELECT function FROM listing_parts) FROM functions
            WHERE name LIKE 'cold%' AND id NOT IN (SELECT function FROM instructions WHERE samples)
        """))

    unsampled = kept()
    assert sum(unsampled.values()) * size <= 512 << 10
    for name in [name for name, is_kept in unsampled.items() if not is_kept][:1]:
        result = calltime("disasm", "--function", name, "--format", "json")
        assert json.loads(result.stdout) == [] and "code was not kept" in result.stderr
    assert all(kept("--instructions").values())
    assert all(kept(flags=["-g"]).values())
