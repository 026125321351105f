"""calltime waits, on programs that plant waits and clock them."""
import json
import os
import re
import sqlite3
import sys
import time

import pytest

from harness import MS, PROGRAMS, Recording, Saved, build, calltime, run
from native import clocked, started, started_calltime

pytestmark = pytest.mark.timed

WAITS = PROGRAMS / "waits"
# A thread may lose its processor in calltime's own code, whose time the profile leaves out.
TIME_SLICE_NS = 5 * MS
REASONS = {"lock", "io", "sleep", "child", "idle", "fault", "cpu", "other"}


def planted(scene, *flags, options=(), **build_options):
    return Recording(build(WAITS / "planted.c", *flags, **build_options), scene, options=options)


def command_of(source):
    if source.endswith(".java"):
        assert run("javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", WAITS / source).returncode == 0
        return ["java", "-cp", ".", source.removesuffix(".java")]
    interpreter = {"py": sys.executable, "rb": "ruby"}.get(source.split(".")[1])
    return [interpreter, WAITS / source] if interpreter else [build(WAITS / source)]


def total(rows):
    return sum(row["wait_ns"] for row in rows)


def check_sum(profile):
    """Returns the rows, which must add up to wall time less CPU time."""
    rows, everything = profile.view("waits"), profile["<Total>"]
    assert total(rows) == everything["wall_incl_ns"] - everything["cpu_incl_ns"]
    assert {row["reason"] for row in rows} <= REASONS
    for row in rows:
        if row["max_ns"] is not None:
            assert row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["wait_ns"]
    return rows


def check_slow_call(recording, name, rows, clocked_ns):
    """The one call of a function has the waits of its rows."""
    call, = recording.view("slow", "--function", name)
    keys = "reason", "object", "holder"
    waits = [wait for wait in call["waits"] if all(wait[key] == rows[0][key] for key in keys)]
    assert 0.9 * rows[0]["wait_ns"] <= total(waits) <= 1.1 * clocked_ns, call
    assert total(call["waits"]) <= call["blocked_ns"]


def check_planted(recording, expected):
    """`expected` has each function's reason, object and holder. On a busy machine some of what the
    program clocks is time without a processor, which has a row of its own."""
    rows, clock = check_sum(recording), clocked(recording)
    for name, (reason, thing, holder) in expected.items():
        own = [row for row in rows if row["name"] == name]
        thing = thing and thing.format(port=clock.get("port", [0])[0], folder=os.getcwd())
        found = [row for row in own if (row["reason"], row["object"]) == (reason, thing)]
        assert found and found[0]["holder"] == holder, (name, own)
        clocked_ns = sum(clock[name])
        preempted_ns = total(row for row in recording.view("waits", "--function", name)
                             if row["reason"] == "cpu")
        # The program's clock also sees how calltime slows a child, which the profile leaves out.
        least_ns = min(clocked_ns, 100 * MS) if reason == "child" else clocked_ns
        least_ns -= max(0.1 * least_ns, TIME_SLICE_NS) + preempted_ns
        assert least_ns <= total(found) <= 1.1 * clocked_ns, (name, own)
        check_slow_call(recording, name, found, clocked_ns)
    return {row["name"]: row for row in reversed(rows) if row["reason"] != "cpu"}


C_WAITS = {
    "look_up": ("lock", "table_lock", "rebuild_table"),
    "take_heap_lock": ("lock", "mutex in crunch", "crunch"),
    "read_index": ("lock", "index_lock", "write_index"),
    "take_slot": ("lock", "slots", "use_slot"),
    "lock_file": ("lock", "{folder}/guard", None),
    "read_pipe": ("io", "pipe", None),
    "ask_server": ("io", "127.0.0.1:{port}", None),
    "ask_replicas": ("io", "127.0.0.1:{port}", None),
    "await_latch": ("lock", "lock in RowLockWait", None),
    "nap": ("sleep", None, None),
    "wait_for_work": ("idle", "work_ready", None),
    "join_job": ("child", "thread slow_job", None),
    "run_child": ("child", "process sleep", None),
}


@pytest.mark.sanitized
def test_each_kind_in_c():
    recording = planted("kinds")
    rows = check_planted(recording, C_WAITS)
    assert rows["look_up"]["holder_activity"] == "sleep"
    assert rows["take_heap_lock"]["holder_activity"] in ("running", "cpu")
    assert (rows["read_pipe"]["syscall"], rows["read_pipe"]["bytes"]) == ("read", 5)
    assert rows["nap"]["waits"] == 2 and rows["nap"]["p50_ns"] >= 48 * MS

    # One descriptor stood for two files, and the name of one holds a secret.
    files = {row["object"] for row in recording.view("waits", "-f", "read_fifo")
             if row["reason"] == "io"}
    assert files == {f"{os.getcwd()}/first", f"{os.getcwd()}/token=***"}
    assert b"token=hunter2" not in sqlite3.connect(recording.path).execute(
        "SELECT CAST(group_concat(object) AS BLOB) FROM waits").fetchone()[0]

    text = calltime("waits").stdout
    assert "work_ready" not in text and "--idle" in text
    assert "work_ready" in calltime("waits", "--idle", "-n", "0").stdout
    assert re.search(r"\d+ \|@+ +[12] ", calltime("waits", "-f", "nap", "--histograms").stdout)
    assert total(recording.view("waits", "--mine")) == total(recording.view("waits"))


def test_a_static_program():
    check_planted(planted("kinds", "-static"), C_WAITS)


def test_the_holder_is_blamed_and_not_the_thread_that_passes_the_lock_on():
    recording = Recording(build(WAITS / "held_lock.cpp", "-O2", "-pthread"))
    rows = check_sum(recording)
    locks = [row for row in rows if row["reason"] == "lock"]
    assert [locks[0][key] for key in ("name", "object", "holder", "holder_activity")] == [
        "append_log()", "log_lock", "flush_log()", "sleep"]
    clocked_ns = int(recording.result.stdout.split()[2]) * MS
    waited_ns, preempted_ns = (
        total(row for row in rows if (row["name"], row["reason"]) == ("append_log()", reason))
        for reason in ("lock", "cpu"))
    assert 0.9 * clocked_ns - preempted_ns <= waited_ns <= 1.1 * clocked_ns
    assert total(row for row in locks if row["object"] == "stats_lock") < total(locks) / 4


def test_cpp():
    check_planted(Recording(build(WAITS / "planted.cpp")), {
        "look_up()": ("lock", "table_lock", "rebuild_table()"),
        "read_index()": ("lock", "index_lock", "write_index()"),
        "read_pipe()": ("io", "pipe", None),
        "nap()": ("sleep", None, None),
        "await_result()": ("child", "future", None),
        "wait_for_work()": ("idle", "work_ready", None),
    })


def test_rust():
    check_planted(Recording(build(WAITS / "planted.rs")), {
        "planted::look_up": ("lock", "planted::TABLE", "planted::rebuild_table"),
        "planted::read_index": ("lock", "planted::INDEX", "planted::write_index"),
        "planted::read_pipe": ("io", "pipe", None),
        "planted::nap": ("sleep", None, None),
        "planted::join_job": ("child", "thread", None),
        "planted::wait_for_work": ("idle", "queue", None),
    })


def test_python():
    check_planted(Recording(sys.executable, WAITS / "planted.py"), {
        "look_up": ("lock", "Lock in rebuild_table", "rebuild_table"),
        "ask_server": ("io", "127.0.0.1:{port}", None),
        "starve": ("lock", "GIL", "hog"),
        "nap": ("sleep", None, None),
        "join_job": ("child", "thread", None),
        "wait_for_work": ("idle", "queue", None),
    })


def test_ruby():
    rows = check_planted(Recording("ruby", WAITS / "planted.rb"), {
        "Object#look_up": ("lock", "Mutex", "Object#rebuild_table"),
        "Object#ask_server": ("io", "127.0.0.1:{port}", None),
        "Object#starve": ("lock", "GVL", "Object#hog"),
        "Object#nap": ("sleep", None, None),
        "Object#join_job": ("child", "thread", None),
        "Object#wait_for_work": ("idle", "queue", None),
    })
    assert rows["Object#starve"]["holder_activity"] in ("running", "cpu")


def test_java():
    rows = check_planted(Recording(*command_of("Planted.java")), {
        "Planted.lookUp": ("lock", "Planted$Table", "Planted.rebuildTable"),
        "Planted.readIndex": ("lock", "java.util.concurrent.locks.ReentrantLock",
                              "Planted.writeIndex"),
        "Planted.askServer": ("io", "127.0.0.1:{port}", None),
        "Planted.nap": ("sleep", None, None),
        "Planted.joinJob": ("child", "thread", None),
        "Planted.waitForWork": ("idle", "queue", None),
    })
    assert rows["Planted.lookUp"]["holder_activity"] == "sleep"


def test_threads_that_share_a_processor():
    recording = planted("crowd")
    spinning = [row for row in check_sum(recording) if row["name"] == "spin"]
    assert total(row for row in spinning if row["reason"] == "cpu") == pytest.approx(
        sum(clocked(recording)["spin"]), rel=0.1)


def skip_without_major_faults(recording, least):
    with sqlite3.connect(recording.path) as db:
        major_faults = db.execute("SELECT major_faults FROM runs").fetchone()[0]
    if major_faults < least:
        pytest.skip("this folder is in memory")
    return major_faults


def test_the_disk():
    recording = planted("disk")
    major_faults = skip_without_major_faults(recording, 1000)
    rows = check_planted(recording, {"save": ("io", "{folder}/data", None),
                                     "touch_pages": ("fault", None, None)})
    assert 1000 <= rows["touch_pages"]["waits"] <= major_faults


@pytest.mark.parametrize("source", ["planted.cpp", "planted.rs", "planted.py", "planted.rb",
                                    "Planted.java"])
def test_waiting_for_pages_and_for_a_processor(source):
    def share_one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    command = command_of(source)
    os.mkdir("pages")
    for number in range(300):
        with open(f"pages/{number}", "wb", buffering=0) as file:
            file.write(b"x")
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with started("sh", "-c", "while :; do :; done", preexec_fn=share_one_processor):
        recording = Recording(*command, "machine", preexec_fn=share_one_processor)
    (touching, (paging_ns,)), (spinning, (ready_ns,)) = clocked(recording).items()
    rows = check_sum(recording)
    assert total(row for row in rows if (row["name"], row["reason"]) == (
        spinning, "cpu")) == pytest.approx(ready_ns, rel=0.1)
    skip_without_major_faults(recording, 300)
    paging = {row["reason"]: row for row in rows if row["name"] == touching}
    faults = paging.pop("fault")
    assert 0.9 * paging_ns - total(paging.values()) - 5 * MS <= faults["wait_ns"] <= 1.1 * paging_ns
    assert 250 <= faults["waits"] <= 310


def test_handlers_that_interrupt_a_wait_and_jump_out_of_it():
    check_planted(planted("signals"), {"read_until_alarm": ("io", "pipe", None),
                                       "nap": ("sleep", None, None)})


def test_a_select_for_more_descriptors_than_its_set_holds():
    check_planted(planted("select"), {"select_widely": ("idle", None, None)})


def test_objects_are_bounded():
    recording = planted("many")
    rows = check_sum(recording)
    objects = {row["object"] for row in rows if row["object"]}
    assert 500 < len(objects) <= 1001 and "<other objects>" in objects
    assert total(row for row in rows if row["name"] == "open_many") == pytest.approx(
        clocked(recording)["open_many"][0], rel=0.1)
    call, = recording.view("slow", "--function", "open_many")
    assert len(call["waits"]) < 16
    assert "<other objects>" in {wait["object"] for wait in call["waits"]}
    assert total(call["waits"]) == pytest.approx(call["blocked_ns"], rel=0.05)


def test_the_summary_names_the_largest_wait():
    summary = calltime("--", "sleep", "0.5").stderr
    assert re.search(r"Largest wait: \S+ slept \d+ ms", summary), summary


def test_a_delay_leaves_out_the_start_of_a_wait():
    recording = Recording("sleep", "1", options=["--delay", "0.5"])
    sleeping = total(row for row in check_sum(recording) if row["reason"] == "sleep")
    assert 0.9 * recording["<Total>"]["wall_incl_ns"] - 50 * MS < sleeping < 900 * MS


def check_deadlock(text, *steps):
    """Each step is the function in which a thread waits, and its lock. It waits for the next."""
    found = re.findall(r"Thread (\d+) \(.*?\) waits in (\S+) for (.*?), which thread (\d+)",
                       " ".join(text.split()))
    assert text.count("Deadlock of") == 1 and "Deadlock of 3 threads" in text
    first = [step[1:3] for step in found].index(steps[0])
    assert [step[1:3] for step in found[first:] + found[:first]] == list(steps)
    assert [step[3] for step in found] == [step[0] for step in found[1:] + found[:1]]


def attach_to_deadlock(*command, seconds=1):
    with started(*command) as program:
        assert program.stdout.readline().startswith("ready")
        return calltime("record", "-p", program.pid, "--duration", seconds).stderr


@pytest.mark.sanitized
def test_attaching_to_a_deadlock():
    cycle = ("transfer", "ledger"), ("audit", "journal"), ("archive", "accounts")
    with started(build(WAITS / "planted.c"), "deadlock") as program:
        assert program.stdout.readline().startswith("ready")
        check_deadlock(calltime("record", "-p", program.pid, "--duration", "0.5").stderr, *cycle)
        program.communicate("x")
        assert program.returncode == 0
    check_deadlock(calltime("waits").stdout, *cycle)
    rows = {row["name"]: row for row in reversed(check_sum(Saved()))}
    assert (rows["transfer"]["object"], rows["transfer"]["holder"]) == ("ledger", "audit")
    assert rows["transfer"]["holder_activity"] == "lock journal"
    assert (rows["await_input"]["reason"], rows["await_input"]["object"]) == ("io", "pipe")
    assert rows["await_input"]["wait_ns"] > 400 * MS


DEADLOCKS = {
    "deadlock.py": ("<module>", ("transfer", "Lock in audit"), ("audit", "Lock in post"),
                    ("post", "Lock in transfer")),
    "deadlock.rb": ("IO#read", ("Object#transfer", "Mutex"), ("Object#audit", "Monitor"),
                    ("Object#archive", "Mutex")),
    "Deadlock.java": ("Deadlock.main", ("Deadlock.transfer", "Deadlock$Ledger"),
                      ("Deadlock.audit", "java.util.concurrent.locks.ReentrantLock"),
                      ("Deadlock.archive", "Deadlock$Accounts")),
}


@pytest.mark.parametrize("source", DEADLOCKS)
def test_attaching_to_a_deadlock_in_a_runtime(source):
    reader, *cycle = DEADLOCKS[source]
    check_deadlock(attach_to_deadlock(*command_of(source)), *cycle)
    rows = {row["name"]: row for row in reversed(check_sum(Saved()))}
    assert [(rows[name]["reason"], rows[name]["holder"]) for name, _ in cycle] == [
        ("lock", name) for name, _ in cycle[1:] + cycle[:1]]
    assert (rows[reader]["reason"], rows[reader]["object"]) == ("io", "pipe")


def test_a_deadlock_is_found_though_the_adapter_starts_late():
    text = attach_to_deadlock(*command_of("deadlock.py"), "keep_the_gil", seconds=2.5)
    check_deadlock(text, *DEADLOCKS["deadlock.py"][1:])


@pytest.mark.parametrize("source", ["deadlock.py", "Deadlock.java"])
def test_a_deadlock_in_a_runtime_that_calltime_started(source):
    with started_calltime("record", "--", *command_of(source)) as recorder:
        assert recorder.stdout.readline().startswith("ready")
        time.sleep(0.7)
        summary = recorder.communicate("x")[1]
    assert "Deadlock of 3 threads" in summary


def test_a_process_that_is_stuck_on_locks_with_no_owners():
    summary = " ".join(attach_to_deadlock(*command_of("deadlock.rs")).split())
    assert "Deadlock of 2 threads" in summary
    found = re.findall(r"waits in deadlock::(\w+) for deadlock::(\w+), and no thread", summary)
    assert set(found) == {("transfer", "LEDGER"), ("audit", "ACCOUNTS")}


def test_long_waits_that_end_are_no_deadlock():
    script = ("import threading, time\n"
              "lock = threading.Lock()\n"
              "def wait():\n"
              "    with lock: pass\n"
              "with lock:\n"
              "    for _ in range(2): threading.Thread(target=wait, daemon=True).start()\n"
              "    print('ready', flush=True)\n"
              "    threading.Event().wait(30)\n")
    assert "Deadlock" not in attach_to_deadlock(sys.executable, "-c", script)


def test_merging_adds_waits_and_says_what_an_old_profile_lacks():
    first, second = (Recording("sleep", "0.1", output=name) for name in ("a.db", "b.db"))
    calltime("merge", "-o", "both.db", "a.db", "b.db")
    sleeps = [next(row for row in check_sum(profile) if row["reason"] == "sleep")
              for profile in (first, second, Saved("both.db"))]
    assert sleeps[2]["waits"] == 2 and sleeps[2]["wait_ns"] == total(sleeps[:2])

    with sqlite3.connect("b.db") as db:
        db.executescript("DROP TABLE waits; ALTER TABLE runs DROP COLUMN has_waits")
    assert {(row["reason"], row["object"]) for row in check_sum(second)} == {
        ("other", "<not recorded>")}
    assert "does not say why" in calltime("waits", "b.db").stdout
    calltime("merge", "-o", "mixed.db", "a.db", "b.db")
    rows = check_sum(Saved("mixed.db"))
    assert total(row for row in rows if row["object"] == "<not recorded>") == total(
        second.view("waits"))
    assert "b.db does not say why" in calltime("diff", "--waits", "a.db", "b.db", status=2).stderr


def test_comparing_and_exporting():
    before, after = (Recording("sleep", time, output=name)
                     for time, name in (("0.1", "a.db"), ("0.6", "b.db")))
    old_ns, new_ns = (total(row for row in profile.view("waits") if row["reason"] == "sleep")
                      for profile in (before, after))
    changes = json.loads(calltime("diff", "--waits", "--format", "json", "a.db", "b.db").stdout)
    sleep = next(row for row in changes if row["reason"] == "sleep")
    assert (sleep["old_wait_ns"], sleep["new_wait_ns"], sleep["change_ns"]) == (
        old_ns, new_ns, new_ns - old_ns)
    assert "Waits that changed" in calltime("diff", "a.db", "b.db").stdout
    assert "Waits that changed" not in calltime("diff", "a.db", "a.db").stdout

    calltime("export", "b.db", "--format", "pprof", "-o", "out.pb.gz")
    top = run("go", "tool", "pprof", "-top", "-unit=ns", "-sample_index=wait",
              "-tagfocus=reason=sleep", "out.pb.gz").stdout
    assert f"{new_ns}ns" in top and f"of {total(after.view('waits'))}ns total" in top
