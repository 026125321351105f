"""The two sources of samples, each driven on real programs by tools/take_samples.c."""
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import machine
import pytest
from harness import BUILD, PROGRAMS, build, run

TAKE_SAMPLES = BUILD / "tests" / "take_samples"
SHARES = PROGRAMS / "sampling" / "shares.c"
UNAWARE = PROGRAMS / "sampling" / "unaware.c"
NOBODY = 65534
needs_perf = machine.needs("perf_event_open", machine.may_open_perf_events())


def take(source, *command, rate=4000):
    result = run(TAKE_SAMPLES, source, rate, "samples", *command, timeout=30)
    lines = (line.split() for line in Path("samples").read_text().splitlines())
    return result, [(int(tid), int(pc, 16), int(ns)) for tid, pc, ns, _ in lines]


def time_by_function(program, samples):
    symbols = (line.split() for line in run("nm", "-S", program).stdout.splitlines())
    ranges = {words[3]: (int(words[0], 16), int(words[1], 16)) for words in symbols
              if words[-1] in ("one", "two", "five")}
    times = Counter()
    for _, pc, ns in samples:
        times[next((name for name, (start, size) in ranges.items() if 0 <= pc - start < size),
                   None)] += ns
    return times


@pytest.mark.timed
@pytest.mark.parametrize("source, arguments", [
    ("stops", [1, 3000]), ("stops", [4, 1000]), ("stops", [2, 2000, "wake"]),
    *(pytest.param(source, [2, 4000], marks=needs_perf)
      for source in ("perf", "perf-running", "perf-slowing", "perf-stalled"))])
def test_weights_add_up_to_cpu_time_in_the_right_places(source, arguments):
    program = build(SHARES)
    result, samples = take(source, program, *arguments)
    times = time_by_function(program, samples)
    total = sum(times.values())
    assert total == pytest.approx(int(result.stdout), rel=0.25)
    for name, eighths in ("one", 1), ("two", 2), ("five", 5):
        assert times[name] / total == pytest.approx(eighths / 8, abs=0.1), times


def test_a_held_thread_is_not_sampled():
    result, samples = take("stops-held", "sh", "-c", f"echo $$; {build(SHARES)} 1 2000; "
                           "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done")
    assert samples and int(result.stdout.split()[0]) not in {tid for tid, _, _ in samples}


@pytest.mark.parametrize("case", ["timeouts", "io_uring", "pipes", "sockets", "devices",
                                  "short_by_nature", "signals", "job_control", "endings",
                                  "trace_me"])
def test_the_program_cannot_tell_that_it_is_stopped(case):
    result, samples = take("stops", build(UNAWARE), case, 0.5, rate=20000)
    if result.returncode == 77:
        pytest.skip("needs io_uring")
    assert (result.returncode, result.stdout) == (0, "unaware\n")
    assert samples


@machine.needs("root, to make a setuid program", os.geteuid() == 0)
def test_a_setuid_program_keeps_its_privileges():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        if os.statvfs(folder).f_flag & os.ST_NOSUID:
            pytest.skip("needs a temporary folder that allows setuid")
        tool, program = (shutil.copy(path, folder) for path in (TAKE_SAMPLES, build(UNAWARE)))
        privileged = shutil.copy(program, f"{folder}/privileged")
        os.chown(privileged, NOBODY - 1, -1)
        os.chmod(privileged, 0o4755)
        result = run(tool, "stops", 20000, "samples", program, "setuid_exec", 0.5, privileged,
                     user=NOBODY, cwd=folder)
    assert (result.returncode, result.stdout) == (0, "unaware\n")


@pytest.mark.parametrize("delay", [0.05, 0.07, 0.11])
def test_the_program_outlives_its_sampler(delay):
    command = [TAKE_SAMPLES, "stops", "20000", "samples", build(UNAWARE), "signals", "0.2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler:
        while not Path(f"/proc/{sampler.pid}/task/{sampler.pid}/children").read_text():
            assert sampler.poll() is None
            time.sleep(0.001)
        time.sleep(delay)
        sampler.send_signal(signal.SIGKILL)
        assert sampler.communicate(timeout=20)[0] == "unaware\n"
