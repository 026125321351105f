"""No output replaces what it should not, and no profile is lost for want of a place."""
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import CALLTIME, Recording, Saved, build, calltime, run
from native import NATIVE, scene, started_calltime, wait_until
from profiles import refusal, sample

pytestmark = pytest.mark.sanitized


def shell(line, **options):
    return run("sh", "-c", line, CALLTIME, **options)


@pytest.mark.parametrize("tool", ["record", "flow"])
@pytest.mark.parametrize("output, command", [
    ("prog", ["./prog"]), ("link", ["./prog"]), ("prog", ["sh", "-c", "./pr?g"]),
    ("job.py", [sys.executable, "job.py"]), ("job.py", ["sh", "-c", "wc <job.py; true"]),
    ("job.py", ["true", "--input=./job.py"])], ids=str)
def test_an_output_never_replaces_the_program_or_its_input(tool, output, command):
    shutil.copy("/bin/true", "prog")
    Path("link").symlink_to("prog")
    Path("job.py").write_text("print(1)\n")
    before = Path(output).read_bytes()
    assert "another name" in refusal(tool, "-o", output, "--", *command, status=125)
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize("redirection", ["<data", ">>data"])
def test_an_output_never_replaces_a_standard_stream(redirection):
    Path("data").write_text("precious")
    assert shell(f'"$0" -o data -- true {redirection}').returncode == 125
    assert Path("data").read_text() == "precious"


def test_a_d_script_is_not_its_own_output():
    Path("t.d").write_text("BEGIN { trace(1); exit(0); }")
    assert "script itself" in calltime("dtrace", "-o", "t.d", "-s", "t.d", status=1).stderr
    assert Path("t.d").read_text().endswith("}")


def test_an_earlier_profile_is_replaced_although_the_command_names_it():
    Recording("true")
    assert Recording("ls", "calltime.db").calls("main") == 1


def saved_instead(result):
    return Saved(re.search(r"saved the profile as (\S+) instead", result.stderr)[1])


@pytest.mark.parametrize("command", [["sh", "-c", "echo 'x = 1' >lib.py"],
                                     [sys.executable, "-BSc", "import lib"]],
                         ids=["made", "loaded"])
def test_a_file_that_turns_out_to_be_the_programs_is_kept(command):
    if "import lib" in command:
        Path("lib.py").write_text("x = 1\n")
    result = calltime("-o", "lib.py", "--", *command, status=125)
    assert Path("lib.py").read_text() == "x = 1\n"
    assert saved_instead(result).rows


@pytest.mark.parametrize("folder, output, removed", [(".", "out/a.db", "out"),
                                                     ("out", "a.db", "../out")])
def test_the_profile_is_saved_elsewhere_if_its_folder_has_gone(folder, output, removed):
    Path("out").mkdir()
    result = calltime("-q", "-o", output, "--", "sh", "-c", f"rmdir {removed}; exit 3", status=3,
                      cwd=folder, env={**os.environ, "TMPDIR": os.getcwd()})
    saved = saved_instead(result)
    assert saved.path.parent == Path.cwd() and saved.calls("rmdir") >= 1


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"])
@pytest.mark.parametrize("command, start", [
    ("-q -o {} -- true", b"SQLite"), ("merge -o {} calltime.db", b"SQLite"),
    ("html -o {}", b"<!"), ("export --format callgrind -o {}", b"# callgrind"),
    ("flow --only exit -o {} -- true", b"    TID")])
def test_a_descriptor_is_written_where_it_stands(output, command, start):
    sample().save()
    Path("link").symlink_to("/dev/stdout")
    result = shell(f'(echo before; "$0" {command.format(output)}; echo after) >log')
    log = Path("log").read_bytes()
    assert log.startswith(b"before\n" + start) and log.endswith(b"after\n"), result.stderr


def test_a_link_to_a_file_that_is_not_there_yet_stays_a_link():
    Path("link.db").symlink_to("real.db")
    calltime("-o", "link.db", "--", "true")
    assert Path("link.db").is_symlink() and Saved("real.db").rows


def test_a_file_is_synced_before_it_is_renamed():
    trace = run("strace", "-e", "trace=fsync,/^rename", CALLTIME, "merge", "-o", "out.db",
                sample().save(), env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}).stderr
    assert re.findall(r"^(fsync|rename)", trace, re.MULTILINE) == ["fsync", "rename"]


@pytest.mark.parametrize("command", [["html"], ["export", "--format", "callgrind"],
                                     ["diff", "calltime.db"], ["merge"]])
def test_a_limit_on_file_size_leaves_nothing_behind(command):
    result = calltime(*command, sample().save(), "-o", "out", status=None,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)))
    assert result.returncode in (1, 2) and "File too large" in result.stderr
    assert os.listdir() == ["calltime.db"]


def test_an_interrupted_export_leaves_nothing_behind():
    # The warning comes once the draft is open, and cannot be written while the pipe is full.
    profile = sample()
    profile.add("notes", run=0, text="NOT COUNTED" * 100_000)
    with started_calltime("export", profile.save(), "--format", "folded", "-o", "out") as tool:
        wait_until(lambda: len(os.listdir()) == 2)
        tool.terminate()
        assert tool.wait() == -signal.SIGTERM
    assert os.listdir() == ["calltime.db"]


@pytest.mark.parametrize("wrapper", [[], ["env"], ["sh", "-c", '"$@"; true', "sh"]], ids=str)
def test_ctrl_c_during_planning_keeps_the_earlier_profile(wrapper):
    Recording("true")
    earlier = Path("calltime.db").read_bytes()

    def is_held(pid):
        """gdb is large, and with an empty cache it waits a second or more for its plans."""
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return Path(f"/proc/{pid}/comm").read_text() == "gdb\n" or any(map(is_held, children))

    with started_calltime("--", *wrapper, "gdb", "--version", start_new_session=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          env={**os.environ, "XDG_CACHE_HOME": os.path.abspath("cache")}) as tool:
        wait_until(lambda: is_held(tool.pid))
        os.killpg(tool.pid, signal.SIGINT)
        assert tool.wait() == 130
        assert "nothing was saved" in tool.stderr.read()
    assert Path("calltime.db").read_bytes() == earlier


READERS = ["report", "report --format json", "tree", "callers", "dist", "startup", "source",
           "disasm", "html", "export --format folded", "diff calltime.db calltime.db",
           "merge -o merged.db calltime.db"]


@pytest.mark.parametrize("arguments, options, status, warning", [
    (["die", "segfault"], [], 139, "crashed (SIGSEGV"),
    (["live_threads"], ["--memory-limit", "2"], 0, "NOT COUNTED")])
def test_every_command_warns_of_a_crash_or_of_lost_calls(arguments, options, status, warning):
    recording = scene("processes.c", *arguments, options=["-q", *options], status=status)
    assert warning in recording.result.stderr
    for command in READERS:
        assert warning in calltime(*command.split()).stderr, command


def test_a_complete_profile_brings_no_warning():
    assert Recording("sh", "-c", "exit 3", options=["-q"], status=3).result.stderr == ""
    for command in READERS:
        assert "warning" not in calltime(*command.split()).stderr


@pytest.mark.parametrize("command", [["--", "true"], ["flow", "--", "true"], ["html"],
                                     ["merge", "-o", "out.db", "calltime.db"]], ids=str)
def test_a_standard_error_that_nobody_reads_changes_no_status(command):
    sample().save()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as errors:
        assert subprocess.run([CALLTIME, *command], stderr=errors).returncode == 0


def test_closed_streams_stay_closed_for_the_program_and_spoil_no_file():
    program = build(NATIVE / "processes.c")
    script = f"{program} work; test ! -e /dev/fd/2 -a ! -e /dev/fd/0"
    result = shell(f'"$0" -- sh -c "{script}" 2>&- <&-')
    assert result.returncode == 0 and Saved().calls("step") == 3000
