"""Java programs. CALLTIME_TEST_JAVA names the `java` to use, in place of the one on PATH."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (CALLTIME, HAZARDS, MS, PROGRAMS, ROOT, Recording, Saved, build, calltime,
                     expected_calls, run)
from machine import needs_attach
from managed import check_awaits, check_cpu_times, check_lines, check_thread_names

JAVA = Path(os.environ.get("CALLTIME_TEST_JAVA") or shutil.which("java") or "java").resolve()
JAVAC = JAVA.with_name("javac")
HOME = JAVA.parent.parent
SOURCES = PROGRAMS / "java"
H2 = Path("/usr/share/java/h2.jar")
SLEEP = "java.lang.Thread.sleep(long)"

pytestmark = pytest.mark.skipif(not JAVAC.exists(), reason="there is no JDK")


def version():
    return int(re.search(r'JAVA_VERSION="(\d+)', (HOME / "release").read_text())[1])


def compile_java(folder, *sources):
    result = run(JAVAC, "-J-XX:TieredStopAtLevel=1", "-g", "-encoding", "UTF-8", "-d", folder,
                 *sources)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = [source for source in SOURCES.glob("*.java")
               if not source.stem.startswith("Virtual") or version() >= 21]
    compile_java(folder, *sources, *HAZARDS.glob("*.java"))
    return folder


@pytest.fixture(scope="module")
def java(classes):
    return [JAVA, "-cp", classes]


def record_once(tmp_path_factory, *command):
    return Recording(*command, output=tmp_path_factory.mktemp("profile") / "calltime.db")


@pytest.fixture(scope="module")
def sleepers(java, tmp_path_factory):
    return record_once(tmp_path_factory, *java, "Sleepers")


@pytest.fixture(scope="module")
def language(java, tmp_path_factory):
    return record_once(tmp_path_factory, *java, "shop.Language")


def assert_counts(recording, source):
    expected = expected_calls(source)
    assert {name: recording.calls(name) for name in expected} == expected


def callers(recording, name):
    """The names of the methods that called this one."""
    return {row["name"] for row in recording.view("callers", "--function", name)
            if row["role"] == "caller"}


def unmeasured(recording):
    return {row["name"]: row["reason"] for row in recording.view("report", "--unmeasured")}


@pytest.mark.timed
def test_nested_sleeps_have_their_times(sleepers):
    *lines, elapsed = sleepers.result.stdout.splitlines()
    assert lines == ["Function A", "Function B", "Function C"]
    a, b, c = (sleepers[f"Sleepers.func_{letter}"] for letter in "abc")
    assert a["wall_incl_ns"] == pytest.approx(int(elapsed), rel=0.1)
    assert c["wall_incl_ns"] >= 195 * MS
    assert b["wall_incl_ns"] - c["wall_incl_ns"] >= 195 * MS
    assert a["wall_incl_ns"] - b["wall_incl_ns"] >= 195 * MS
    assert all(row["calls"] == 1 and row["wall_excl_ns"] < 30 * MS for row in (a, b, c))

    sleep = sleepers[SLEEP]
    assert (sleep["calls"], sleep["module"]) == (3, "java.lang")
    assert 590 * MS <= sleep["wall_excl_ns"] <= int(elapsed) + MS
    assert sleep["cpu_excl_ns"] < 20 * MS


def test_sections_list_the_methods(sleepers):
    sections = calltime("report", sleepers.path, "--sections", "--top", "0").stdout
    assert sections.count("Sleepers.func_a") == 3


def test_the_jvm_itself_has_no_rows(sleepers):
    assert not [row for row in sleepers.rows if "libjvm" in (row["module"] or "")
                and row["type"] == "func"]


def test_what_cannot_be_counted_is_listed(sleepers):
    assert "intrinsic" in unmeasured(sleepers)["java.lang.invoke.MethodHandle.invokeExact"]
    assert "finalize" in unmeasured(sleepers)["java.lang.Object.finalize"]
    assert "java.lang.Math.max(int, int)" not in unmeasured(sleepers)


def calls_from(recording, caller, name):
    return sum(row["calls"] for row in recording.view("callers", "--function", name)
               if row["role"] == "caller" and row["name"] == caller)


def test_intrinsics_are_counted_by_their_callers(java):
    recording = Recording(*java, "Intrinsics")
    for name in ("java.lang.Math.min(int, int)", "java.lang.System.arraycopy",
                 "java.lang.Object.<init>", "java.lang.StringBuilder.append(String)",
                 "java.lang.Thread.currentThread", "java.lang.Object.getClass",
                 "java.lang.Integer.intValue"):
        assert calls_from(recording, "Intrinsics.work", name) == 500000, name
    assert recording.calls("java.lang.Long.reverseBytes") == 500000
    assert callers(recording, "Intrinsics.cleanUp") == {"Intrinsics.fail"}


@pytest.mark.parametrize("options", [[], ["--only", "Indirect*", "--only", "*.toString",
                                          "--only", "java.lang.Object.*", "--only", "*.min(*",
                                          "--only", "*.isDigit*", "--only", "*Reference.get"]])
def test_intrinsics_are_counted_through_supertypes_and_references(java, options):
    recording = Recording(*java, "-Xverify:all", "-Xcheck:jni", "IndirectIntrinsics",
                          options=options)
    assert recording.result.stdout == run(*java, "IndirectIntrinsics", 1).stdout
    for caller, name, each in [
            ("hashes", "Object.hashCode", 5), ("hashes", "Object.clone", 0),
            ("clones", "Object.clone", 1), ("references", "Math.min(int, int)", 1),
            ("references", "Object.hashCode", 1), ("strings", "StringBuilder.toString", 2),
            ("getters", "ref.Reference.get", 2), ("getters", "ref.SoftReference.get", 1)]:
        assert calls_from(recording, f"IndirectIntrinsics.{caller}",
                          f"java.lang.{name}") == each * 200000, (caller, name)
    for caller, name, each in [("Plain.copy", "clone", 1), ("Heir.copy", "clone", 1),
                               ("Heir.hashCode", "hashCode", 1), ("Last.hashCode", "hashCode", 0)]:
        assert calls_from(recording, f"IndirectIntrinsics${caller}",
                          f"java.lang.Object.{name}") == each * 200000, caller
    assert calls_from(recording, "java.lang.ref.SoftReference.get",
                      "java.lang.ref.Reference.get") >= 200000
    assert calls_from(recording, "java.lang.Character.isDigit(int)",
                      "java.lang.CharacterDataLatin1.isDigit") >= 200000


def test_intrinsics_are_counted_when_their_callers_are_left_out(java):
    recording = Recording(*java, "Intrinsics", options=["--only", "*.reverseBytes"])
    assert recording.calls("java.lang.Long.reverseBytes") == 500000


def test_an_intrinsic_does_not_get_the_time_of_a_caller_that_is_left_out(java):
    recording = Recording(*java, "Stopwatch",
                          options=["--only", "*.nanoTime", "--only", "Stopwatch.main"])
    assert recording["java.lang.System.nanoTime"]["cpu_incl_ns"] < int(recording.result.stdout) / 4


def test_intrinsics_have_method_probes(java):
    output = dtrace("""
        hotspot$target:::method-entry, hotspot$target:::method-return
        /copyinstr(arg1, arg2) == "java/lang/Long" && copyinstr(arg3, arg4) == "reverseBytes"/
        { @ = count(); } END { printa("%@d", @); }""", *java, "Intrinsics", 1000)
    assert output.split()[-1] == "2000"


@pytest.mark.parametrize("options", [[], ["--only", "*Plugin*"]])
def test_a_loader_that_refuses_unknown_classes(java, options):
    recording = Recording(*java, "AllowListLoader", options=options)
    assert recording.result.stdout == "ran\n"
    assert_counts(recording, HAZARDS / "AllowListLoader.java")


def test_a_synchronized_method_has_its_wait(java):
    recording = Recording(*java, "Contention")
    assert_counts(recording, SOURCES / "Contention.java")
    waited = int(recording.result.stdout)
    assert recording["Contention.guarded"]["wall_excl_ns"] == pytest.approx(waited, rel=0.2)
    assert recording["Contention.guarded"]["max_ns"] > waited / 4
    assert recording["Contention.waiter"]["wall_excl_ns"] < waited / 5


def test_allocations_are_counted_by_class(java):
    recording = Recording(*java, "Allocations", options=["--allocations", "--no-c-methods"])
    made = {row["name"]: (row["calls"], row["module"]) for row in recording.rows
            if row["type"] == "obj-new" and row["name"].startswith("Allocations$Point")}
    assert made == {"Allocations$Point": (60000, "(default)"),
                    "Allocations$Point[]": (20000, "(default)")}
    assert recording["byte[]"]["module"] == "java.lang"
    assert not recording.named("java.io.FileOutputStream.writeBytes")


def test_counts_are_exact_for_every_kind_of_method(language):
    assert_counts(language, SOURCES / "Language.java")
    assert language.calls("java.lang.String.charAt") >= 8000000


@pytest.mark.parametrize("flags", [[], ["-XX:TieredStopAtLevel=1"], ["-XX:-TieredCompilation"]])
def test_inlined_probes_count_each_context_on_each_thread(java, flags):
    recording = Recording(*java, *flags, "Contexts")
    assert_counts(recording, SOURCES / "Contexts.java")
    assert calls_from(recording, "Contexts.left", "Contexts.leaf") == 2_000_000
    assert calls_from(recording, "Contexts.right", "Contexts.leaf") == 4_000_000
    assert callers(recording, "Contexts.recover") == {"Contexts.work"}
    assert recording["Contexts.leaf"]["timed_calls"] < 600_000


@pytest.mark.timed
def test_the_cost_of_probes_is_no_part_of_a_method(java):
    check_cpu_times([*java, "ShortCalls"], {"calls": "ShortCalls.calls",
                                            "noCalls": "ShortCalls.noCalls"})


@pytest.mark.timed
@pytest.mark.skipif(not H2.exists(), reason="H2 is not installed")
def test_a_slow_query_is_singled_out(classes):
    recording = Recording(JAVA, "-cp", f"{classes}:{H2}", "SlowQuery")
    queries = [f"SlowQuery.{name}" for name in ("userByEmail", "userById", "cartOf", "countItems")]
    for view in "report", "tree":
        times = {row["name"]: row["cpu_incl_ns"] for row in recording.view(view, "--mine")}
        assert times[queries[0]] > 2 * max(times[name] for name in queries[1:]), view
    assert recording[queries[0]]["p50_ns"] > 10 * recording[queries[1]]["p50_ns"]
    # The first requests load classes, and may be the very slowest.
    assert queries[0] in calltime("slow", recording.path, "--function", "SlowQuery.handle").stdout


def test_a_method_has_its_package_and_source(language):
    lines = (SOURCES / "Language.java").read_text(encoding="utf-8").splitlines()
    row = language["shop.Language.größe𝒳"]
    assert (row["module"], row["source"]) == ("shop", "shop/Language.java")
    assert "void größe𝒳()" in lines[row["line"] - 1]


def test_the_program_sees_no_difference(language, java):
    assert language.result.stdout == run(*java, "shop.Language").stdout


def test_exceptions_close_their_calls(language):
    assert callers(language, "shop.Language.afterCatch") == {"shop.Language.catcher"}
    assert callers(language, "shop.Language.afterOverflow") == {"shop.Language.showFailures"}
    assert callers(language, "shop.Language.afterChild") == {"shop.Language.showFailures"}


def test_constructors_that_throw(java):
    recording = Recording(*java, "-Xverify:all", "ConstructorThrows")
    assert recording.result.stdout == "sum 10101210\n"
    assert_counts(recording, HAZARDS / "ConstructorThrows.java")
    assert callers(recording, "Crate.<init>") == {"ConstructorThrows.tryBuild"}


def test_all_of_java_base_passes_verification(java):
    recording = Recording(*java, "-Xverify:all", "LinkJavaBase")
    assert int(recording.result.stdout) > 6000
    assert not {name: reason for name, reason in unmeasured(recording).items()
                if "malformed" in reason or "would not replace" in reason}


@pytest.mark.timed
def test_collections_are_rows_and_no_part_of_a_method(java):
    recording = Recording(*java, "-XX:+UseSerialGC", "Collector")
    collections, = (row for row in recording.rows if row["type"] == "gc")
    assert collections["calls"] >= 5
    assert collections["wall_excl_ns"] == pytest.approx(int(recording.result.stdout) * MS, rel=0.5)
    assert recording["java.lang.Runtime.gc"]["wall_excl_ns"] < collections["wall_excl_ns"] / 2


def test_virtual_threads_keep_their_own_stacks(java):
    if version() < 21:
        pytest.skip("virtual threads came in JDK 21")
    recording = Recording(*java, "VirtualThreads")
    assert recording.result.stdout == "joined\n"
    assert_counts(recording, SOURCES / "VirtualThreads.java")
    assert callers(recording, "VirtualThreads.inner") == {"VirtualThreads.outer"}
    assert callers(recording, "VirtualThreads.leaf") == {"VirtualThreads.inner"}
    # They sleep for 20 s in all, but gather no time while they are parked.
    assert recording["VirtualThreads.outer"]["wall_incl_ns"] < 10000 * MS


def test_native_methods_and_their_library(java):
    library = build(SOURCES / "natives.c", f"-I{HOME}/include", f"-I{HOME}/include/linux")
    command = [*java, "-Xcheck:jni", "Natives", library]
    recording = Recording(*command, options=["--native"])
    assert recording.result.stdout == run(*command).stdout
    assert_counts(recording, SOURCES / "Natives.java")
    assert recording.calls("weigh") == 30000
    assert callers(recording, "Java_Natives_odd") == {"Natives.odd"}


def test_methods_that_cannot_be_rewritten_run_unchanged(tmp_path):
    def returns(count):
        return "".join(f"if (n == {1000 + i}) return {i % 5};" for i in range(count))

    Path("Limits.java").write_text(f"""
        public class Limits {{
            static int tooLong(int n) {{ {returns(5000)} return 7; }}
            static int tooFar(int n) {{ if (n > 0) {{ {returns(2500)} }} return 8; }}
            static int tooSlow(int n) {{ {returns(800)} return 9; }}
            static int fits(int n) {{ {returns(2500)} return 10; }}
            public static void main(String[] args) {{
                System.out.println(tooLong(1) + " " + tooFar(1) + " " + tooSlow(1) + " " + fits(1));
            }}
        }}""")
    compile_java(tmp_path, "Limits.java")
    recording = Recording(JAVA, "Limits")
    assert recording.result.stdout == "7 8 9 10\n"
    reasons = unmeasured(recording)
    assert "size of a method" in reasons["Limits.tooLong"]
    assert "16-bit" in reasons["Limits.tooFar"]
    assert "JIT" in reasons["Limits.tooSlow"]
    assert recording.calls("Limits.fits") == 1


def test_a_malformed_class_fails_as_it_would_alone(classes):
    Path("Sleepers.class").write_bytes((classes / "Sleepers.class").read_bytes()[:-20])
    alone = run(JAVA, "Sleepers")
    recording = Recording(JAVA, "Sleepers", status=alone.returncode)
    assert "ClassFormatError" in alone.stderr and alone.stderr in recording.result.stderr
    assert "malformed" in unmeasured(recording)["Sleepers.*"]


def test_corrupt_class_files_never_harm_the_rewriter(classes):
    parts = sorted((ROOT / "src/runtimes/java/classfile").glob("*.[ch]"))
    # The newest time is among the flags so that a change in any part builds it again.
    mutate = build(SOURCES / "mutate_class.c", f"-I{ROOT}/src",
                   f"-DCHANGED={max(part.stat().st_mtime_ns for part in parts)}",
                   *(part for part in parts if part.suffix == ".c"))
    result = run(mutate, classes / "shop/Language.class", 2000)
    assert result.returncode == 0, result.stderr
    rewritten, refused = map(int, result.stdout.split())
    assert rewritten > 10000 and refused > 100


def test_filters_choose_methods(java):
    recording = Recording(*java, "ConstructorThrows",
                          options=["--only", "Crate.*", "--only", "Box.*", "--skip", "*.size"])
    assert {row["name"] for row in recording.rows if row["type"] == "func" and row["calls"]} == {
        "Crate.<init>", "Crate.checked", "Box.<init>"}


def test_flow_shows_the_calls_in_order(java):
    result = calltime("flow", "--only", "Sleepers.*", "--", *java, "Sleepers")
    assert re.findall(r"Sleepers\.func_(.)", result.stdout + result.stderr)[:3] == list("abc")


def test_a_child_jvm_is_followed_until_it_is_killed(java):
    recording = Recording(*java, "Family")
    assert recording.result.stdout == "137\n"
    assert (recording.calls("Family.main"), recording.calls("Family.step")) == (2, 1000)


def test_a_launcher_that_executes_itself_again(java):
    Path("lib/server").mkdir(parents=True)
    Path("lib/server/libjvm.so").touch()
    environment = {**os.environ, "LD_LIBRARY_PATH": str(Path("lib/server").resolve())}
    assert Recording(*java, "ConstructorThrows", env=environment).calls("Box.size") == 10


@pytest.mark.parametrize("route", ["argument", "environment", "file"])
def test_a_jvm_that_writes_a_class_archive_is_left_alone(route):
    option = "-XX:ArchiveClassesAtExit=classes.jsa"
    Path("options").write_text(option)
    arguments = {"argument": [option], "file": ["-XX:VMOptionsFile=options"]}.get(route, [])
    variables = {} if arguments else {"JAVA_TOOL_OPTIONS": option}
    result = calltime("--", JAVA, *arguments, "-version", env={**os.environ, **variables})
    assert "writes a class archive" in result.stderr


def test_javac_compiles_as_it_does_alone(classes, tmp_path):
    recording = Recording(JAVAC, "-J-XX:TieredStopAtLevel=1", "-g", "-d", tmp_path,
                          HAZARDS / "ConstructorThrows.java")
    name = "ConstructorThrows.class"
    assert Path(name).read_bytes() == (classes / name).read_bytes()
    assert recording.calls("com.sun.tools.javac.parser.JavacParser.parseCompilationUnit") == 1


def dtrace(script, *command):
    return calltime("dtrace", "-q", "-n", script, "-c", " ".join(map(str, command))).stdout


def test_method_probes_carry_names_and_pair_up(java):
    output = dtrace("""
        hotspot$target:::method-entry, hotspot$target:::method-return
        /copyinstr(arg1, arg2) == "Crate"/
        { @[probename, copyinstr(arg3, arg4), copyinstr(arg5, arg6), arg0 > 0] = count(); }
        END { printa("%s %s%s %d %@d\\n", @); }""", *java, "ConstructorThrows")
    assert set(output.strip().splitlines()) == {
        "sum 10101210", "method-entry <init>(I)V 1 40", "method-return <init>(I)V 1 40",
        "method-entry checked(I)I 1 40", "method-return checked(I)I 1 40"}


def test_checked_jni_has_no_complaint_about_scripts(java):
    output = dtrace("""hotspot$target:::class-loaded, hotspot$target:::thread-start,
        hotspot$target:::object-alloc, hotspot$target:::method-return {}""",
                    *java, "-Xcheck:jni", "ConstructorThrows")
    assert output.strip() == "sum 10101210"


def test_probes_of_objects_classes_threads_and_collections(java):
    output = dtrace("""
        hotspot$target:::object-alloc /copyinstr(arg1, arg2) == "[I" && arg3 == 24/
        { @["arrays"] = count(); }
        hotspot$target:::class-loaded /copyinstr(arg0, arg1) == "Collector" && arg2 != 0/
        { @["class"] = count(); }
        hotspot$target:::class-loaded /strstr(copyinstr(arg0, arg1), "alltime") != NULL/
        { @["class"] = count(); }
        hotspot$target:::thread-start /copyinstr(arg0, arg1) == "Thread-0" && arg3 == tid/
        { @["start"] = count(); }
        hotspot$target:::thread-stop /copyinstr(arg0, arg1) == "Thread-0" && !arg4/
        { @["stop"] = count(); }
        hotspot$target:::gc-begin, hotspot$target:::gc-end { @[probename] = count(); }
        END { printa("%s %@d\\n", @); }""", *java, "-XX:+UseSerialGC", "Collector")
    counts = {name: int(count) for name, count in re.findall(r"^(\S+) (\d+)$", output, re.M)}
    assert 1000000 <= counts["arrays"] < 1010000
    assert counts["class"] == counts["start"] == counts["stop"] == 1
    assert counts["gc-begin"] == counts["gc-end"] >= 5


def test_object_alloc_sees_the_first_objects(java):
    output = dtrace("""
        hotspot$target:::object-alloc /copyinstr(arg1, arg2) == "Crate"/ { @ = count(); }
        END { printa("%@d", @); }""", *java, "ConstructorThrows")
    assert output.split()[-1] == "40"


def test_method_probes_tell_virtual_threads_apart(java):
    if version() < 21:
        pytest.skip("virtual threads came in JDK 21")
    output = dtrace("""
        hotspot$target:::method-entry, hotspot$target:::method-return
        /copyinstr(arg1, arg2) == "VirtualThreads" && copyinstr(arg3, arg4) == "inner"/
        { @[arg0] = count(); }
        END { printa("%d %@d\\n", @); }""", *java, "VirtualThreads")
    assert re.findall(r"^\d+ (\d+)$", output, re.M) == ["10"] * 200


class Server:
    """A running Server.java."""

    def __init__(self, *command, main="Server"):
        self.process = subprocess.Popen([*map(str, command), main], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.has_probes()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.kill()
        self.process.communicate()

    def has_probes(self, calls=0):
        print(calls, file=self.process.stdin, flush=True)
        return {"true\n": True, "false\n": False}[self.process.stdout.readline()]

    def wait_for_restore(self):
        deadline = time.monotonic() + 30
        while self.has_probes():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def attach(self, calls, stop, *options):
        """Has the server make some calls under calltime, and sends that the signal."""
        command = [CALLTIME, "record", "-p", str(self.process.pid), *options]
        with subprocess.Popen(command, text=True, stderr=subprocess.PIPE) as recorder:
            try:
                announcement = recorder.stderr.readline()
                assert self.has_probes(calls), announcement
            finally:
                recorder.send_signal(stop)
            errors = recorder.stderr.read()
        assert recorder.returncode == (0 if stop == signal.SIGINT else -stop), errors
        assert "DAMAGED" not in errors


def saved_calls(name):
    rows = calltime("report", "--format", "csv", "--columns", "calls,name").stdout.splitlines()
    return sum(int(row.split(",")[0]) for row in rows if row.endswith("," + name))


@pytest.mark.sanitized
def test_a_narrow_summary_keeps_method_names_and_points_past_waiting(java):
    summary = calltime("--", *java, "Sleepers", env={**os.environ, "COLUMNS": "100"}).stderr
    assert "Thread.sleep(long)" in summary and "--sort cpu_excl" in summary


@needs_attach
def test_attach_measures_restores_and_can_be_repeated(java):
    with Server(*java, "-Xcheck:jni") as server:  # a warning would upset the server's answers
        for calls in (20, 30):
            server.attach(calls, signal.SIGINT)
            assert saved_calls("Server.handle") == saved_calls(SLEEP) == calls
            assert saved_calls("Server.beat") > 0
            server.wait_for_restore()
        server.attach(1, signal.SIGKILL)
        server.wait_for_restore()


@pytest.mark.timed
@needs_attach
def test_calls_that_were_running_at_an_attach_are_partial(java):
    with Server(*java) as server:
        for _ in range(2):
            server.attach(200, signal.SIGINT)
            server.wait_for_restore()
            saved = Saved()
            elapsed = int(run("sqlite3", saved.path, "SELECT elapsed_ns FROM runs").stdout)
            for name in "Server.main", "Server.waitForGood", "Server.lambda$main$0":
                assert (saved[name]["calls"], saved[name]["partial_calls"]) == (0, 1)
                assert saved[name]["wall_incl_ns"] == pytest.approx(elapsed, rel=0.3)
            assert saved["Server.waitForGood"]["cpu_incl_ns"] < elapsed / 10
            assert callers(saved, "Server.handle") == {"Server.main"}
            assert callers(saved, "Server.beat") == {"Server.lambda$main$0"}


@needs_attach
def test_attach_while_virtual_threads_switch(java):
    if version() < 21:
        pytest.skip("there are no virtual threads")
    with Server(*java, main="VirtualServer") as server:
        for _ in range(3):
            server.attach(100, signal.SIGINT)
            assert saved_calls("Server.handle") == 100 < saved_calls("VirtualServer.nap")
            server.wait_for_restore()


@needs_attach
def test_scripts_and_flow_attach_between_recordings(java):
    script = """hotspot$target:::method-entry /copyinstr(arg3, arg4) == "beat"/
        { jstack(); exit(0); }"""
    with Server(*java) as server:
        pid = server.process.pid
        server.attach(1, signal.SIGINT)
        stack = calltime("dtrace", "-qn", script, "-p", pid).stdout
        assert "Server.beat" in stack and "Server.lambda$main$0" in stack
        flow = calltime("flow", "-p", pid, "--only", "Server.*", "--duration", "0.3").stderr
        assert "<- Server.beat" in flow
        server.attach(3, signal.SIGINT)
        assert saved_calls("Server.handle") == 3


@needs_attach
def test_attach_beside_a_strict_loader_and_a_monitor(java):
    with Server(*java, main="StrictServer") as server:
        for _ in range(2):
            server.attach(20, signal.SIGINT, "--only", "Server.*", "--only", "*Plugin*", "--only",
                          "StrictServer.*")
            assert saved_calls("AllowListLoader$Plugin.run") > 0
            assert abs(saved_calls("StrictServer.guarded") - saved_calls("StrictServer.round")) <= 2
            server.wait_for_restore()


@needs_attach
def test_an_attach_has_thread_names_lines_and_true_contexts(java):
    shutil.copy(SOURCES / "BusyServer.java", ".")
    with Server(*java, main="BusyServer") as server:
        for _ in range(2):
            server.attach(1000, signal.SIGINT, "--only", "*Server.*")
            saved = Saved()
            names = {row["name"] for row in saved.view("report", "--by", "thread")}
            assert names >= {"main", "a worker with a long name"}
            assert callers(saved, "BusyServer.round") == {"BusyServer.work"}
            assert callers(saved, "BusyServer.step") == {"BusyServer.round"}
            assert saved.calls("BusyServer.step") == pytest.approx(
                10 * saved.calls("BusyServer.round"), abs=20)
            lines = saved.view("source", "-f", "BusyServer.round")
            assert max(lines, key=lambda row: row["cpu_ns"] or 0)["source"].endswith("// slow")
            server.wait_for_restore()


@needs_attach
def test_a_jvm_that_is_stopped_at_the_detach_lets_go_later(java):
    with Server(*java, main="BusyServer") as server:
        pid = server.process.pid
        command = CALLTIME, "record", "-p", str(pid), "--only", "*Server.*"
        with subprocess.Popen(command, text=True, stderr=subprocess.PIPE) as recorder:
            recorder.stderr.readline()
            assert server.has_probes(100)
            server.process.send_signal(signal.SIGSTOP)
            recorder.send_signal(signal.SIGINT)
            recorder.stderr.read()
        server.process.send_signal(signal.SIGCONT)
        server.wait_for_restore()
        assert "memfd:calltime " not in Path(f"/proc/{pid}/maps").read_text()
        server.attach(3, signal.SIGINT, "--only", "*Server.*")
        assert saved_calls("Server.handle") == 3


def test_attach_replaces_only_the_chosen_classes(java):
    with Server(*java, "-Xlog:redefine+class+load:file=replaced.log") as server:
        server.attach(5, signal.SIGINT, "--only", "Server.*")
        assert saved_calls("Server.handle") == 5
        server.wait_for_restore()
    replaced = re.findall(r"redefined name=([^,]+)", Path("replaced.log").read_text())
    assert replaced.count("Server") == 2 and "java.lang.String" not in replaced


@pytest.mark.sanitized
@needs_attach
def test_a_jvm_that_refuses_attaches_is_left_alone(java):
    with Server(*java, "-XX:+DisableAttachMechanism") as server:
        result = calltime("record", "-p", server.process.pid, "--duration", "1", status=125)
        assert "DisableAttachMechanism" in result.stderr
        assert not server.has_probes(1)


def test_thread_names_and_no_idle_helpers_under_a_filter(java):
    started = time.monotonic_ns()
    recording = Recording(*java, "ThreadNames", options=["--only", "ThreadNames*"])
    elapsed = time.monotonic_ns() - started
    check_thread_names(recording, "main")
    assert recording["<runtime>"]["wall_excl_ns"] < 2 * elapsed


@pytest.mark.timed
def test_awaits_of_virtual_threads(java):
    if version() < 21:
        pytest.skip("this JDK has no virtual threads")
    check_awaits(Recording(*java, "VirtualAwaits"), "VirtualAwaits.")


@pytest.mark.timed
def test_time_per_line(java):
    shutil.copy(SOURCES / "Lines.java", ".")
    check_lines(Recording(*java, "Lines"), "Lines.work")
