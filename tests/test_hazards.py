"""The programs that break other profilers give their own output and exact counts, in every mode."""
import os
import re
import shutil
from fnmatch import fnmatch
from pathlib import Path

import pytest

from harness import CALLTIME, HAZARDS, Recording, build, calltime, expected_calls, header, run
from machine import needs, needs_cpu_flag, needs_io_uring
from native import NATIVE

SOURCES = [pytest.param(path, marks=[needs_cpu_flag(flag) for flag in header(path, "cpu")])
           for path in sorted(HAZARDS.iterdir()) if path.suffix in (".c", ".cpp")]


def shell_status(result):
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


@pytest.mark.parametrize("mode", ["default", "time-all", "instructions", "only"])
@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_hazard(source, mode):
    program = build(source)
    expected = expected_calls(source)
    assert expected
    options = {
        "default": [],
        "only": [f"--only={name}" for name in expected]
    }.get(mode, [f"--{mode}"])
    alone = run(program)
    recording = Recording(program, options=options, status=shell_status(alone))
    assert recording.result.stdout == alone.stdout
    assert {name: recording.calls(name) for name in expected} == expected
    assert sum(row["wall_excl_ns"]
               for row in recording.rows) == 2 * recording["<Total>"]["wall_incl_ns"]


def count_in_mode(mode, function, *command, **options):
    """The program's output, and a function's calls. A D script counts them under ticks."""
    if mode != "dtrace":
        recording = Recording(*command, options=[f"--{mode}"] * (mode != "default"), **options)
        assert "NOT COUNTED" not in recording.result.stderr
        return recording.result.stdout, recording.calls(function)
    script = (f"pid$target:a.out:{function}:entry {{ @calls = count(); }} "
              "pid$target:a.out::return, profile-997 { @others = sum(arg1); } "
              'END { printa("%@d", @calls); trunc(@others); }')
    result = calltime("dtrace", "-o", "counted", "-qn", script, "-c", " ".join(map(str, command)),
                      **options)
    return result.stdout, int(Path("counted").read_text())


MODES = ["default", "time-all", "instructions", "dtrace"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scene", [
    "mixed", "filtered", "backtraces", "exceptions", "skips", "swaps", "queued", "steps",
    "small_signal_stack", "busy_signal_stack"])
def test_handlers_under_a_storm_of_signals(scene, mode):
    output, calls = count_in_mode(mode, "leaf", build(NATIVE / "storm.cpp"), scene)
    assert output == f"{calls} leaves, 0 faults\n"


@pytest.mark.parametrize("mode, name, arguments", [
    *((mode, name, [variant]) for mode in MODES
      for name, variant in [("small_stacks", "fiber"), ("seccomp_all_threads", "strict")]),
    *(("dtrace", name, []) for name in
      ["small_stacks", "seccomp_all_threads", "musl_timer_thread", "musl_cancel",
       "boehm_gc"])], ids=str)
def test_variant_of_a_hazard(mode, name, arguments):
    source = HAZARDS / f"{name}.c"
    (function, calls), = expected_calls(source).items()
    assert count_in_mode(mode, function, build(source), *arguments) == (
        header(source, "output")[0] + "\n", calls)


def test_ticks_fire_on_a_stack_that_has_no_room_for_them():
    result = calltime("dtrace", "-qn", "profile-997 { @ = count(); }", "-c",
                      f"{build(HAZARDS / 'small_stacks.c')} fiber")
    assert result.stdout.startswith("neighbour bytes changed 0")
    assert int(result.stdout.split()[-1]) > 5


@needs_io_uring
@pytest.mark.parametrize("mode", ["default", "without-perf", "dtrace"])
def test_io_uring_enter_is_not_interrupted(mode):
    command = build(NATIVE / "confined.c"), "uring_waits"
    if mode == "without-perf":
        output = run(build(NATIVE / "processes.c"), "without_perf", CALLTIME, "--", *command).stdout
    else:
        output, _ = count_in_mode(mode, "uring_waits", *command)
    assert output == "surprises 0\n"


def test_the_program_s_own_tracer_is_not_refused_for_a_sample():
    result = run(build(NATIVE / "processes.c"), "without_perf", CALLTIME, "--",
                 build(NATIVE / "own_tracer.c"))
    assert result.stdout == "0 refusals\n"


def ocaml(major):
    """A compiler of that version: the one that $OCAMLOPT names, or the one on the path."""
    compilers = filter(None, [os.environ.get("OCAMLOPT"), shutil.which("ocamlopt")])
    found = [path for path in compilers if run(path, "-version").stdout.startswith(f"{major}.")]
    return found[0] if found else None


@pytest.mark.parametrize("mode", ["default", "time-all", "instructions"])
@pytest.mark.parametrize("name, compiler", [
    pytest.param(name, ocaml(major), id=name,
                 marks=needs(f"OCaml {major} as ocamlopt or $OCAMLOPT", ocaml(major)))
    for major, name in [(4, "ocaml4_stack_overflow"), (5, "ocaml5_recursion")]])
def test_ocaml_keeps_its_stack_checks(name, compiler, mode):
    source = Path(shutil.copy(HAZARDS / f"{name}.ml", "."))
    built = run(compiler, source, "-o", name)
    assert built.returncode == 0, built.stderr
    recording = Recording(f"./{name}", options=[f"--{mode}"] * (mode != "default"))
    assert recording.result.stdout == run(f"./{name}").stdout
    for pattern, calls in re.findall(r"expect: (\S+) (\d+)", source.read_text()):
        assert [row["calls"] for row in recording.rows
                if fnmatch(row["name"], pattern)] == [int(calls)]


@pytest.mark.skipif(not shutil.which("musl-gcc"), reason="needs musl")
def test_a_handler_of_musl_returns_to_a_stub():
    """Cancelling a busy thread sends it a signal, which often finds it in a stub."""
    program = build(HAZARDS.parents[1] / "scripts/soak/inputs/musl_mix.c", "-O2",
                    compiler="musl-gcc")
    words = "".join(f"{n}\n" for n in range(2000))
    for _ in range(15):
        assert calltime("-q", "--", program, input=words).stdout.endswith(" 1 0\n")
