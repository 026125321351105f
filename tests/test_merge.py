"""merge counts each run once, and a merged profile shows how the runs differ."""
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import CALLTIME, MS, PROGRAMS, build, calltime, run
from profiles import by_name, sample, table
from saved_profiles import SAVED, unpack

pytestmark = pytest.mark.sanitized


def merge(output, *inputs):
    return calltime("merge", "-o", output, *inputs).stderr


def snapshot(path, start, parse_calls, final=False):
    p = sample(start=start, parse_calls=parse_calls)
    p.rows["runs"][0].update(elapsed_ns=parse_calls * MS, exit_status=0 if final else None)
    return p.save(path)


def parse_row(path):
    return by_name(table("report", path))["parse"]


def test_merging_a_folder_again_changes_nothing():
    for start in range(3):
        sample(start=start).save(f"{start}.db")
    assert "Left out" not in merge("all.db", *sorted(Path().glob("*.db")))
    once = table("report", "all.db")
    assert "with 3 runs.\nLeft out 3 repeats" in merge("all.db", *sorted(Path().glob("*.db")))
    assert table("report", "all.db") == once


def test_a_later_snapshot_replaces_an_earlier_merge_s():
    merge("all.db", snapshot("a1.db", 0, 10), snapshot("b.db", 1, 100, final=True))
    merge("out.db", "all.db", snapshot("a3.db", 0, 30), snapshot("a2.db", 0, 20), "b.db")
    merge("exact.db", "a3.db", "b.db")
    assert table("report", "out.db") == table("report", "exact.db")


def test_a_run_is_taken_out_of_a_merge_if_it_must_be():
    merge("all.db", snapshot("a1.db", 0, 10), snapshot("b.db", 1, 100, final=True))
    merge("out.db", "all.db", snapshot("a2.db", 0, 20, final=True))
    merge("exact.db", "b.db", "a2.db")
    assert table("tree", "out.db") == table("tree", "exact.db")
    assert parse_row("out.db")["timed_calls"] == parse_row("a2.db")["timed_calls"]
    assert "Merge the original files" in calltime("report", "out.db").stdout


def test_a_merge_that_holds_a_run_twice_is_mended():
    merge("twice.db", sample().save("a.db"), sample(start=1).save("b.db"))
    with closing(sqlite3.connect("twice.db")) as db, db:
        db.execute("UPDATE runs SET started_unix_ns = 5")
    merge("once.db", "twice.db")
    assert table("tree", "once.db") == table("tree", "a.db")


def test_ranks_that_start_together_are_different_runs():
    other = sample()
    for process in other.rows["processes"]:
        process["pid"] += 1
    assert "with 2 runs" in merge("all.db", sample().save(), other.save("other.db"))


def test_a_release_s_profile_counts_once():
    unpack(SAVED / "3aa4eb0" / "ruby.db.gz", ".")
    merge("all.db", "calltime.db", "calltime.db")
    assert table("report", "all.db") == table("report")


def test_the_snapshots_of_a_recording_count_once():
    calltime("-q", "--interval", "0.1", "-o", "part-%n.db", "--", "sh", "-c",
             "sleep 0.2; sleep 0.2; sleep 0.2")
    parts = sorted(Path().glob("part-*.db"), key=lambda path: int(path.stem[5:]))
    assert len(parts) > 1 and "with 1 run." in merge("all.db", *parts)
    assert table("report", "all.db") == table("report", parts[-1])


def test_the_spread_over_runs():
    runs = [sample(parse_ms=ms, start=ms) for ms in (100, 400, 130)]
    runs[1].call(0, runs[1].function("save"), 1, 60)
    merge("all.db", *(p.save(f"{i}.db") for i, p in enumerate(runs)))
    spread = {name: [row[f"run_{key}_ns"] / MS for key in ("min", "mean", "max")]
              + [row["slowest_run"]] for name, row in by_name(table("report", "all.db")).items()}
    assert spread["parse"] == [190, 300, 490, 1] and spread["save"] == [0, 20, 60, 1]
    assert re.search(r"190 ms +300 ms +490 ms +1 .* parse\n", calltime("report", "all.db").stdout)
    assert parse_row("0.db")["run_max_ns"] is None


def test_an_unbalanced_rank_stands_out():
    program = build(PROGRAMS / "views" / "ranks.c", "-O1", compiler="mpicc")
    job = run("mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader",
              "--mca", "pml", "ob1", "--mca", "oob_tcp_if_include", "lo",
              "--mca", "mpi_yield_when_idle", "1", "-n", "3", CALLTIME, "-q",
              "--only", "ranks", "--only", "*MPI_*", "-o", "rank-%h-%p.db", "--", program)
    assert job.returncode == 0, job.stderr
    pids = dict(map(int, line.split()) for line in job.stdout.splitlines())
    for _ in range(2):
        assert "with 3 runs" in merge("all.db", *Path().glob("*.db"))
    solve = by_name(table("report", "all.db"))["solve"]
    assert solve["calls"] == 3 and solve["run_max_ns"] >= 400 * MS
    assert 100 * MS <= solve["run_min_ns"] < solve["run_mean_ns"] < 0.8 * solve["run_max_ns"]
    processes = table("report", "all.db", "--by", "process")
    assert {row["pid"] for row in processes if row["run"] == solve["slowest_run"]} == {pids[2]}
