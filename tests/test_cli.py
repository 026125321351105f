"""Arguments, help, the manual page, completion and doctor."""
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, CALLTIME, calltime, run
from profiles import by_name, refusal, sample, table

pytestmark = pytest.mark.sanitized


def commands():
    listing = calltime("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.M)


def test_version():
    assert re.fullmatch(r"calltime \d+\.\d+\.\d+\n", calltime("--version").stdout)


def test_no_arguments_give_the_usage():
    assert calltime(status=125).stderr == calltime("--help").stdout


def test_help_and_manual_describe_every_command():
    page = run("man", "--warnings", "-l", "-", input=calltime("help", "--man").stdout,
               env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"})
    assert page.stderr == "" and {"report", "diff", "doctor"} < set(commands())
    for command in commands():
        text = calltime(command, "--help").stdout
        assert text == calltime("help", command).stdout
        assert text.startswith(f"Usage: calltime {command} ")
        examples = text.split("Examples:\n")[1].splitlines()
        assert examples and all(example.strip() in page.stdout for example in examples)
        assert all(option in page.stdout for option in re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize("arguments, status, advice", [
    (["reprot"], 127, "did you mean 'calltime report'?"),
    (["help", "exprt"], 2, "'calltime help export'"),
    (["report", "--srot", "calls"], 2, "did you mean '--sort'?"),
    (["report", "-top", "3"], 2, "did you mean '--top'?"),
    (["report", "-Z"], 2, "see 'calltime report --help'"),
    (["report", "--sort", "wal_excl"], 2, "did you mean 'wall_excl_ns'?"),
    (["report", "--sort", "zzzzzz"], 2, "lists the columns"),
    (["report", "--by", "threads"], 2, "did you mean 'thread'?"),
    (["report", "--format", "xml"], 2, "choose from text, csv, json"),
    (["report", "--top", "-1"], 2, "whole number"),
    (["report", "--top"], 2, "--top needs a value"),
    (["report", "--sections=yes"], 2, "takes no value"),
    (["report", "--sections", "--by", "module"], 2, "do not apply"),
    (["report", "a.db", "b.db"], 2, "expected one profile"),
    (["report", "--\x1b[2J\n"], 2, "'--\\x1b[2J\\x0a'"),
    (["merge", "a.db"], 2, "needs an output")])
def test_a_mistake_gets_one_line_of_advice(arguments, status, advice):
    assert advice in refusal(*arguments, status=status)


def test_ways_to_write_an_option():
    sample().save("-odd.db")
    sample().save()
    expected = calltime("tree", "--top", "2").stdout
    for arguments in (["--top=2"], ["-n2"], ["calltime.db", "-n", "2"], ["-n2", "--", "-odd.db"]):
        assert calltime("tree", *arguments).stdout == expected


def test_a_pattern_need_not_be_ascii_in_the_c_locale():
    p = sample()
    p.call(None, p.function("größe"), 1, 1)
    p.save()
    assert "größe" in by_name(table("report", "-f", "grö*", env={**os.environ, "LC_ALL": "C"}))


def test_record_is_the_default_command():
    assert calltime("--", "echo", "--help", "report").stdout == "--help report\n"
    assert calltime("-o", "é ü.db", "echo", "-n", "hi").stdout == "hi"
    assert table("report", "é ü.db")[0]["calls"] > 0
    assert "did you mean '--time-all'?" in refusal("--time-al", "--", "true", status=125)


def test_a_recorded_program_inherits_the_same_signals():
    probe = "grep", "^Sig[IB]", "/proc/self/status"
    assert calltime("--", *probe).stdout == run(*probe).stdout


def test_a_full_disk_is_not_silent():
    sample().save()
    with open("/dev/full", "w") as full:
        result = subprocess.run([CALLTIME, "report"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left on device" in result.stderr


def complete_in_bash(line):
    words = " ".join(map(shlex.quote, re.sub("=", " = ", line).split(" ")))
    result = run("bash", "-c", f"""
        source {BUILD}/share/bash-completion/completions/calltime
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _calltime; printf '%s\\n' "${{COMPREPLY[@]}}" """)
    assert result.stderr == ""
    return result.stdout.splitlines()


def complete_in_zsh(line):
    """Types the line and a tab into a real shell, and gives what the line has become."""
    Path(".zshrc").write_text(f"""
        fpath=({BUILD}/share/zsh/site-functions $fpath); autoload compinit; compinit -u
        show() {{ print -r -- "<<$BUFFER>>" > line; exit }}; zle -N show; bindkey '^X' show
        PS1=ready""")
    result = run("zsh", "-fc", f"""
        zmodload zsh/zpty; zpty shell ZDOTDIR=$PWD zsh -di; zpty -r shell seen '*ready*'
        zpty -n -w shell {shlex.quote(line)}$'\\t\\x18'; zpty -r shell""", timeout=60)
    assert Path("line").exists(), result.stdout
    return Path("line").read_text().strip()[2:-2].strip()


COMPLETIONS = [("calltime expo", "export"), ("calltime report --sect", "--sections"),
               ("calltime report --sort wall_i", "wall_incl"),
               ("calltime report --by=thr", "thread"),
               ("calltime export --format spee", "speedscope"), ("calltime diff uniq", "unique.db"),
               ("calltime --time-a", "--time-all"), ("calltime record -o uniq", "unique.db"),
               ("calltime -- callgrind_an", "callgrind_annotate"),
               ("calltime -o out.db -- cat uniq", "unique.db")]


@pytest.mark.parametrize("line, word", COMPLETIONS)
def test_bash_completion(line, word):
    Path("unique.db").touch()
    assert set(complete_in_bash(line)) == {word}


def test_zsh_completion():
    Path("unique.db").touch()
    for line, word in COMPLETIONS:
        assert complete_in_zsh(line) == re.sub("[^ =]*$", word, line, count=1)


def test_doctor_says_how_to_get_what_is_missing():
    findings = {row["check"]: row for row in table("doctor")}
    assert all(findings[check]["status"] == "ok" for check in ("launch", "cache", "ruby", "python"))
    assert all(row["advice"] for row in findings.values() if row["status"] != "ok")

    Path("file").touch()
    env = {**os.environ, "XDG_CACHE_HOME": os.path.abspath("file")}
    output = calltime("doctor", env=env).stdout
    assert re.search(r"limited +cache .*Not a directory.*\n +Set XDG_CACHE_HOME", output)
