"""Writes profiles with known numbers, from the description in docs/file-format.md alone."""
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness import MS, calltime

APPLICATION_ID = 0x43616C54
HISTOGRAM = "{0}_count {0}_sum_ns {0}_min_ns {0}_max_ns {0}_buckets"
TABLES = {
    "runs": "command directory host kernel cpu_model calltime_version options cpu_count "
            "started_unix_ns elapsed_ns user_ns sys_ns max_rss_bytes minor_faults major_faults "
            "voluntary_switches involuntary_switches overhead_ns exit_status",
    "notes": "run text",
    "processes": "run pid parent_pid name command runtime before_main_ns",
    "threads": "process tid name count",
    "modules": "path build_id native",
    "functions": "module type name address size source line refusal estimated partial_calls "
                 f"instructions {HISTOGRAM.format('incl')} {HISTOGRAM.format('excl')}",
    "contexts": "parent thread function calls wall_ns user_ns sys_ns",
    "instructions": "function address samples executed taken",
}


def histogram(prefix, latencies):
    shifts = ((ns, max(ns.bit_length() - 5, 0)) for ns in sorted(latencies))
    buckets = Counter(ns >> shift << shift for ns, shift in shifts)
    values = (len(latencies), sum(latencies), min(latencies, default=0), max(latencies, default=0),
              json.dumps(buckets, separators=(",", ":")) if buckets else None)
    return dict(zip(HISTOGRAM.format(prefix).split(), values))


class Profile:
    """Starts with one run, process, thread and module. Each method returns the new row's id."""

    def __init__(self, host="alpha", program="/usr/bin/app", build_id="0123abcd", start=0):
        self.rows = {table: [] for table in TABLES}
        self.add("runs", command=f"{program} --fast", host=host, elapsed_ns=1000 * MS,
                 user_ns=400 * MS, sys_ns=100 * MS, overhead_ns=25 * MS, exit_status=0,
                 started_unix_ns=(1_700_000_000_000 + start) * MS, max_rss_bytes=5 << 20)
        self.thread(100, "main", self.process(100, "app"))
        self.module(program, build_id)

    def add(self, table, **values):
        self.rows[table].append(values)
        return len(self.rows[table]) - 1

    def process(self, pid, name):
        return self.add("processes", run=0, pid=pid, name=name, runtime="native",
                        before_main_ns=90 * MS)

    def thread(self, tid, name, process=0):
        return self.add("threads", process=process, tid=tid, name=name, count=1)

    def module(self, path, build_id=None):
        return self.add("modules", path=path, build_id=build_id, native=1)

    def function(self, name, module=0, inclusive=(), exclusive=(), **values):
        usual = {"type": "func", "address": 0x1000 + 64 * len(self.rows["functions"]), "size": 64,
                 "line": 0, "estimated": 0, "partial_calls": 0}
        return self.add("functions", name=name, module=module, **histogram("incl", inclusive),
                        **histogram("excl", exclusive), **{**usual, **values})

    def call(self, parent, function, calls, wall_ms, user_ms=None, sys_ms=0, thread=0):
        user_ms = wall_ms - sys_ms if user_ms is None else user_ms
        return self.add("contexts", parent=parent, function=function, calls=calls, thread=thread,
                        wall_ns=wall_ms * MS, user_ns=user_ms * MS, sys_ns=sys_ms * MS)

    def save(self, path="calltime.db"):
        Path(path).unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; "
                             f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1")
            for table, names in TABLES.items():
                names = names.split()
                db.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {', '.join(names)})")
                rows = ([i, *map(row.get, names)] for i, row in enumerate(self.rows[table]))
                db.executemany(f"INSERT INTO {table} VALUES (?{', ?' * len(names)})", rows)
            db.commit()
        return path


def sample(parse_ms=100, parse_calls=10, **options):
    """
    main 10 ms            worker 5 ms, in a second thread       child 50 ms, in a second process
      parse 100 ms          nanosleep 300 ms
        eval 40 ms          memset 15 ms
          parse 20 ms
            memset 30 ms
      blob 7 ms, which was only sampled
    """
    p = Profile(**options)
    libc = p.module("/lib/libc.so.6", "feedbeef")
    main = p.function("main", inclusive=[207 * MS], exclusive=[10 * MS], source="/src/app.c",
                      line=9)
    parse = p.function("parse", inclusive=[1000] * 10 + [28538] * 3 + [parse_ms * MS],
                       exclusive=[600] * 14, source="/src/app.c", line=30)
    evaluate = p.function("eval(int, char const*)", inclusive=[15 * MS] * 6)
    memset = p.function("memset", libc, inclusive=[20] * 100, exclusive=[20] * 100, estimated=1)
    sleep = p.function("nanosleep", libc, inclusive=[100 * MS] * 3, exclusive=[100 * MS] * 3)
    p.function("never_ran", refusal="shorter than a jump")

    top = p.call(None, main, 1, 10)
    inner = p.call(p.call(p.call(top, parse, parse_calls, parse_ms), evaluate, 6, 40), parse, 4, 20)
    p.call(inner, memset, 5000, 30)
    p.call(top, p.function("blob", refusal="data in its code"), None, 7)
    thread = p.thread(101, "worker-1")
    worker = p.call(None, p.function("worker"), 1, 5, thread=thread)
    p.call(worker, sleep, 3, 300, user_ms=0, sys_ms=1, thread=thread)
    p.call(worker, memset, 2000, 15, thread=thread)
    p.call(None, p.function("child"), 1, 50, thread=p.thread(200, "kid", p.process(200, "kid")))
    p.add("notes", run=0, text="JIT-compiled code was not counted.")
    return p


def table(*arguments, **options):
    return json.loads(calltime(*arguments, "--format", "json", **options).stdout)


def by_name(rows):
    return {row["name"]: row for row in rows}


def refusal(*arguments, status=1, **options):
    """The one line that calltime gives for bad input."""
    result = calltime(*arguments, status=status, **options)
    assert result.stdout == "" and result.stderr.startswith("calltime: ")
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def gate(old, new, limit="cpu_incl=20", *options, status=None):
    return calltime("diff", old, new, "--fail-above", limit, *options, status=status)


def blamed(result):
    """Each function that is blamed, with its path."""
    culprits = re.findall(r" of (\S+) grew.*(?:\n  path: (.*))?", result.stderr)
    assert result.returncode == bool(culprits), result.stderr
    return culprits
