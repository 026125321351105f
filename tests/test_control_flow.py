"""Abandoned frames close at the right time, and the tree is right afterwards."""
import shutil

import pytest

from harness import MS, Recording, build
from native import NATIVE, callers, own_cost, scene

MODES = pytest.mark.parametrize("options", [[], ["--time-all"]], ids=["default", "time-all"])


@MODES
@pytest.mark.timed
def test_longjmp_closes_frames_at_the_jump(options):
    recording = scene("control.c", "jump", options=options)
    assert recording.calls("abandoned") == 6
    assert recording["abandoned"]["cpu_incl_ns"] < 10 * MS
    assert recording["jump"]["cpu_excl_ns"] > 45 * MS
    assert callers(recording, "afterwards") == {"jump": 1}


@MODES
def test_a_tail_call_is_a_callee(options):
    recording = scene("control.c", "tails", options=options)
    assert callers(recording, "tail_last") == {"tail_middle": 1}
    assert recording["tail_first"]["wall_incl_ns"] >= 39 * MS
    assert callers(recording, "tiny") == callers(recording, "into_vdso") == {"tails": 5000}
    assert callers(recording, "afterwards") == {"tails": 1}


@pytest.mark.timed
def test_a_tail_call_into_unmeasured_code_ends_with_it():
    recording = scene("control.c", "tails", options=["--only", "into_libc", "--only", "tail_first"])
    total = recording["<Total>"]["wall_incl_ns"]
    for name in "into_libc", "tail_first":
        assert 39 * MS <= recording[name]["wall_incl_ns"] <= total - 98 * MS
        assert callers(recording, name) == {"<Total>": 1}


@MODES
def test_thread_exit_and_cancellation(options):
    recording = scene("control.c", "thread_ends", options=options)
    assert recording.calls("cleaned") == 30
    assert recording.calls("leave_thread") == 10
    assert recording["cancelled_thread"]["timed_calls"] == 20


@MODES
@pytest.mark.timed
def test_a_suspended_fiber_gathers_no_time_on_any_thread(options):
    recording = scene("control.c", "fibers", options=options)
    assert callers(recording, "fiber_step") == {"fiber_body": 6}
    assert callers(recording, "tiny") == {"fiber_step": 5}
    assert callers(recording, "fiber_body") == {"<Total>": 1}
    assert callers(recording, "nanosleep") == {"fiber_step": 6, "resume": 6}
    assert 29 * MS <= recording["fiber_body"]["wall_incl_ns"] < recording["resume"]["wall_incl_ns"]
    # A step sleeps for 5 ms, and is then suspended for 30.
    assert recording["fiber_step"]["p50_ns"] < 30 * MS
    assert recording["fiber_step"]["mean_ns"] * 1.04 >= 5 * MS


@MODES
def test_handlers_on_signal_stacks(options):
    recording = scene("control.c", "signal_stacks", options=options)
    assert callers(recording, "in_handler") == {"handler": 8}
    assert callers(recording, "tiny") == {"raiser": 4}
    assert callers(recording, "deep_raiser") == {"signal_stacks": 8}
    assert callers(recording, "afterwards") == {"signal_stacks": 1}


@MODES
def test_a_handler_may_jump_out_of_a_hook(options):
    recording = scene("control.c", "jump_out_of_hooks", options=options)
    assert recording.calls("in_handler") == 500
    assert callers(recording, "afterwards") == {"jump_out_of_hooks": 1}


@MODES
def test_a_million_frames(options):
    recording = scene("control.c", "deep", options=options)
    assert recording.result.stdout == "1000001\n"
    assert callers(recording, "descend") == {"deep_thread": 1, "descend": 1_000_000}
    assert recording["descend"]["wall_incl_ns"] <= recording["deep_thread"]["wall_incl_ns"]


@pytest.mark.sanitized
def test_mutual_recursion_is_folded_and_counted_once():
    recording = scene("control.c", "mutual")
    assert callers(recording, "ping") == {"mutual": 2, "pong": 100}
    ping, pong = recording["ping"]["wall_incl_ns"], recording["pong"]["wall_incl_ns"]
    assert 49 * MS <= pong <= ping - 49 * MS
    assert ping <= recording["mutual"]["wall_incl_ns"]
    assert sum(row["name"] == "ping" for row in recording.view("tree")) == 2


@pytest.mark.parametrize("flags", [[], ["-static"], ["-static-libstdc++", "-static-libgcc"]],
                         ids=["shared", "static", "static-runtime"])
def test_exceptions(flags):
    recording = scene("exceptions.cpp", "catcher", flags=flags)
    assert callers(recording, "destroy") == {"thrower": 40}
    assert callers(recording, "tiny") == {"catcher": 10}
    assert callers(recording, "afterwards") == {"catcher": 1}


def test_a_thread_cancelled_inside_a_hook_runs_its_destructors():
    assert scene("exceptions.cpp", "cancel").result.stdout == "destroyed 20\n"


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_rust_panics():
    recording = Recording(build(NATIVE / "panics.rs"))
    assert recording.result.stdout == "caught 10\n"
    assert recording.calls("panics::fail_deep") == 40
    assert callers(recording, "panics::afterwards") == {"panics::main": 1}


def test_a_program_may_detour_its_own_function():
    recording = scene("control.c", "detour")
    assert recording.result.stdout == "-1 -2\n"
    assert recording.calls("replacement") == 2


@pytest.mark.timed
def test_a_hot_leaf_that_is_interrupted_or_gives_up_is_still_a_caller():
    recording = scene("control.c", "leaves")
    assert recording["waits_for"]["timing"] == recording["checks"]["timing"] == "estimated"
    assert callers(recording, "waits_for") == {"leaves": 25_005}
    assert callers(recording, "handler") == {"waits_for": 5}
    # It spins for 500 ms. The processor decides how much of that the loop's patch jumps take.
    spinning_ns = recording["waits_for"]["wall_excl_ns"]
    assert spinning_ns + own_cost(recording) > 450 * MS
    assert spinning_ns > 10 * recording["leaves"]["wall_excl_ns"]
    assert callers(recording, "checks") == {"leaves": 20_000}
    assert callers(recording, "bail_out") == {"checks": 20}
    assert callers(recording, "afterwards") == {"leaves": 1}
