"""What a profile, and all that is made from it, may reveal."""
import gzip
import json
import os
import shutil
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness import PROGRAMS, Recording, calltime, run
from machine import needs_attach, needs_program
from native import started

pytestmark = pytest.mark.sanitized
SOURCES = PROGRAMS / "privacy"


@pytest.fixture(autouse=True)
def sources(scratch_directory):
    shutil.copytree(SOURCES, ".", dirs_exist_ok=True)


def sql(statement, *values):
    with closing(sqlite3.connect("calltime.db")) as database, database:
        return database.execute(statement, values).fetchall()


def listed(function, *options):
    output = calltime("source", "--function", function, "--format", "json", *options).stdout
    return "\n".join(row["source"] or "" for row in json.loads(output))


def check_excerpts(*paths):
    """The programs mark each line that must be kept as SHOWN, and each that must not as HIDDEN."""
    texts = sql("SELECT text FROM listing_files WHERE text IS NOT NULL")
    held = b"\n".join(text for text, in texts).decode(errors="replace")
    marked = [line for path in paths for line in Path(path).read_text().splitlines()
              if "SHOWN" in line]
    assert marked and [line for line in marked if line not in held] == []
    assert [line for line in held.splitlines() if "HIDDEN" in line] == []
    assert b"HIDDEN" not in Path("calltime.db").read_bytes()


def test_python_keeps_only_the_functions_that_ran():
    summary = Recording(sys.executable, "-S", "app.py").result.stderr
    check_excerpts("app.py", "settings.py")
    assert "the source of the functions that ran in 2 files" in " ".join(summary.split())
    assert "source --full" in " ".join(calltime("source", "-f", "<module>").stdout.split())
    # The lines between these two are left out, and the second is indented more.
    assert "def method" not in listed("last_function")


@needs_program("ruby")
def test_ruby_keeps_only_the_methods_that_ran():
    Recording("ruby", "--disable-gems", "app.rb")
    check_excerpts("app.rb")


@needs_program("javac")
def test_java_keeps_only_the_methods_that_ran():
    assert run("javac", "App.java").returncode == 0
    Recording("java", "App", options=["--only", "App*"])
    check_excerpts("App.java")


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-O0"]), ("g++", ["-O2", "-fsave-optimization-record"]), ("clang++", ["-O0"]),
    ("clang++", ["-O2", "-fsave-optimization-record"])], ids=str)
def test_native_code_keeps_only_the_functions_that_ran(compiler, flags):
    assert run(compiler, "-g", *flags, "app.cpp", "-o", "app").returncode == 0
    Recording("./app")
    check_excerpts("app.cpp")


def test_a_hot_line_outside_any_function_is_kept():
    assert run("g++", "-g", "-O2", "hot_global.cpp", "-o", "app").returncode == 0
    Recording("./app")
    check_excerpts("hot_global.cpp")


def test_whole_source_keeps_the_rest():
    summary = Recording(sys.executable, "-S", "app.py", options=["--whole-source"]).result.stderr
    assert "2 whole source files" in " ".join(summary.split())
    Path("settings.py").unlink()
    assert 'PASSWORD = "HIDDEN' in listed("<module>")


def test_full_reads_the_rest_only_from_the_same_file():
    Recording(sys.executable, "-S", "app.py")
    assert "HIDDEN" not in listed("connect")
    assert 'PASSWORD = "HIDDEN' in listed("connect", "--full")

    Path("copy").mkdir()
    shutil.copy("settings.py", "copy")
    Path("settings.py").write_text(Path("settings.py").read_text().replace("HIDDEN", "CHANGED"))
    listing = calltime("source", "--function", "connect", "--full").stdout
    assert "has changed or moved" in " ".join(listing.split())
    assert "SHOWN" in listing and "CHANGED" not in listing
    assert "HIDDEN" in listed("connect", "--full", f"--source-map={os.getcwd()}=copy")


def test_a_report_holds_whole_files_only_when_asked():
    Recording(sys.executable, "-S", "app.py")
    assert "functions that ran in 2 files" in calltime("html", "-o", "cut.html").stderr
    assert "2 whole source files" in calltime("html", "--whole-source", "-o", "whole.html").stderr
    assert os.path.getsize("whole.html") > os.path.getsize("cut.html")


def test_source_that_a_view_reads_is_cut_too():
    Recording(sys.executable, "-S", "app.py", options=["--no-source"])
    text = listed("*", "--source-map=/=/")
    assert "SHOWN" in text and "HIDDEN" not in text


def test_a_merge_holds_the_functions_that_ran_in_either_profile():
    Recording(sys.executable, "-S", "app.py", output="one.db")
    Recording(sys.executable, "-S", "-c", "import app; app.settings.unused()", output="two.db")
    calltime("merge", "-o", "calltime.db", "one.db", "two.db")
    assert sql("SELECT count(*) FROM listing_files WHERE path LIKE '%/settings.py'") == [(1,)]
    text = listed("<module>")
    assert "def connect" in text and "def unused" in text and "PASSWORD =" not in text


@pytest.mark.parametrize("path", [
    "/build/../private", "/build/link", "./../private", "../private", "./private", "private",
    "{here}/private"])
@pytest.mark.parametrize("has_excerpt", [False, True])
def test_a_received_profile_cannot_name_a_file_outside_the_map(path, has_excerpt):
    Recording(sys.executable, "-S", "app.py", options=[] if has_excerpt else ["--no-source"])
    Path("private").write_text("def connect():  # PRIVATE\n" * 50)
    Path("mapped").mkdir()
    Path("mapped/link").symlink_to("../private")
    sql("UPDATE listing_files SET path = ?, problem = 'missing', built_unix_ns = 1 << 62",
        path.format(here=os.getcwd()))
    for options in [], ["--full"]:
        assert "PRIVATE" not in listed("*", "--source-map=/build=mapped", *options)

    shutil.copy("private", "mapped/inside")
    sql("UPDATE listing_files SET path = '/build/inside'")
    assert "PRIVATE" in listed("*", "--source-map=/build=mapped", "--full")


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_a_profile_is_private_even_where_the_last_one_was_not():
    Path("calltime.db").touch()
    os.chmod("calltime.db", 0o666)
    Recording("true", umask=0)
    assert mode_of("calltime.db") == 0o600
    calltime("merge", "-o", "merged.db", "calltime.db", umask=0)
    assert mode_of("merged.db") == 0o600


@pytest.mark.parametrize("command", [["html"], ["export", "--format=folded"], ["diff", "open.db"]])
def test_nothing_is_more_readable_than_its_profile(command):
    Recording("true")
    os.chmod(shutil.copy("calltime.db", "open.db"), 0o644)
    for mode, expected in (0o644, 0o644), (0o640, 0o600), (0o600, 0o600):
        os.chmod("calltime.db", mode)
        calltime(*command, "calltime.db", "-o", "out", umask=0)
        assert mode_of("out") == expected
    os.chmod("calltime.db", 0o644)
    calltime(*command, "calltime.db", "-o", "out", umask=0)
    assert mode_of("out") == 0o600


MASKED = [
    (["KEY=a b", "CC=gcc", "-v", "--jobs=4"], "KEY=*** CC=*** -v --jobs=4"),
    (["--token=x y", "--API-Key", "x", "-storepass", "-x", "--author", "me"],
     "--token=*** --API-Key *** -storepass *** --author me"),
    (["--no-password", "file", "--password", "--force"], "--no-password file --password --force"),
    (["-Ddb.password=x", "--env=NAME=x y", "-Dsize=3"],
     "-Ddb.password=*** --env=NAME=*** -Dsize=3"),
    (["postgres://me:p@ss@host/db", "--url=https://x@host/", "http://host:80/a@b"],
     "postgres://***@host/db --url=https://***@host/ http://host:80/a@b"),
    (["redis://:a/b@host", "me:x@tcp(host)/db"], "redis://***@host 'me:***@tcp(host)/db'"),
    (["https://host/?page=2&access_token=x&a=b"],
     "'https://host/?page=***&access_token=***&a=***'"),
    (["-H", "Authorization: Bearer x", "-u", "me:x y"], "-H 'Authorization: ***' -u me:***"),
    (['{"name": "me", "password": "x y"}'], """'{"name": "me", "password": ***'"""),
    (["-c", 'A="x y" run --secret x; B=x next'], "-c 'A=*** run --secret ***; B=*** next'"),
    (["mysql", "-px", "-p", "shop"], "mysql -p*** -p shop"),
    (["redis-cli", "-a", "x", "-p", "6379"], "redis-cli -a *** -p 6379"),
    ([os.fsdecode(b"--token=\xff"), "*", ""], "--token=*** '*' ''"),
]


@pytest.mark.parametrize("arguments, kept", MASKED)
def test_secrets_in_the_command_are_masked(arguments, kept):
    calltime("-q", "--", "true", *arguments)
    assert sql("SELECT command FROM runs") == [(f"true {kept}",)]


def test_the_longest_arguments_are_masked_quickly():
    words = [unit * (130_000 // len(unit)) for unit in ("a", "key", "a:", "://", "-a ", "pass=\\")]
    calltime("-q", "--", "true", *words, "--token=HIDDEN", timeout=20)
    assert b"HIDDEN" not in Path("calltime.db").read_bytes()


def test_no_secret_reaches_a_profile_or_what_is_made_from_it():
    script = "/bin/true $(cat word) app.py /usr --key app.rb; true"
    Path("word").write_text("HIDDEN")
    result = calltime("--skip", "https://me:HIDDEN@host", "--", "env", "KEY=HIDDEN", "sh", "-c",
                      script, "--token=HIDDEN", "argument")
    assert ("/bin/true app.py /usr",) in sql("SELECT command FROM processes")
    assert "HIDDEN" not in result.stderr
    assert b"HIDDEN" not in Path("calltime.db").read_bytes()
    for form in "callgrind", "speedscope", "pprof", "folded":
        calltime("export", "--format", form, "-o", form)
        data = Path(form).read_bytes()
        assert b"argument" not in (gzip.decompress(data) if form == "pprof" else data).replace(
            b"_argument", b"")
    assert "\ncmd: sh\n" in Path("callgrind").read_text()


@needs_attach
def test_the_command_of_an_attached_process_is_masked():
    with started("sh", "-c", "echo ready; read line", "--password", "HIDDEN") as process:
        process.stdout.readline()
        calltime("record", "-p", process.pid, "--duration", "0.05")
    assert sql("SELECT command FROM runs") == [("sh -c 'echo ready; read line' --password ***",)]
    assert b"HIDDEN" not in Path("calltime.db").read_bytes()


def test_recorded_compiler_flags_are_masked():
    assert run("clang++", "-g", "-grecord-command-line", "-DAPI_KEY=HIDDEN", "app.cpp", "-o",
               "app").returncode == 0
    Recording("./app")
    assert "API_KEY=***" in calltime("source", "--function", "main").stdout
