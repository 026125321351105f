"""
Compares the CPU times that calltime reports for Python or Ruby with those of the program alone.

A machine's speed can change by half within a second, so two runs in turn do not compare. Here both
run at once on one processor, where the scheduler interleaves them every few milliseconds. A
recorded call takes longer, so meanwhile several copies of the program make the same call one after
another. A single copy that repeated it would have the advantage of warm caches and a grown heap.
"""
import contextlib
import json
import os
import select
import signal
import statistics
import subprocess
from typing import Any, Iterator, Sequence

from framework import CALLTIME, WORKLOADS, Command, record

PROFILE = "in_step.db"
COPIES = 3


class Program:
    """Runs workloads/clocked.py or clocked.rb, which make each call that they are asked for."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        self.pid = self.answer()

    def ask(self, name: str) -> None:
        print(name, file=self.requests, flush=True)

    def has_answer(self) -> bool:
        return bool(select.select([self.answers], [], [], 0)[0])

    def answer(self) -> int:
        return int(self.answers.readline())


@contextlib.contextmanager
def running(command: Command) -> Iterator[Program]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        program = Program(process)
        os.sched_setaffinity(program.pid, [max(os.sched_getaffinity(0))])
        yield program


@contextlib.contextmanager
def attached(command: Command, options: Command) -> Iterator[Program]:
    with running(command) as program, subprocess.Popen(
            [CALLTIME, "record", "-o", PROFILE, *map(str, options), "-p", str(program.pid)],
            stderr=subprocess.PIPE, text=True) as recorder:
        assert recorder.stderr and recorder.stderr.readline()
        try:
            yield program
        finally:
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()


def time_alone(name: str, recorded: Program, copies: Sequence[Program]) -> float:
    """The mean of the copies' calls that began during the recorded one."""
    recorded.ask(name)
    times: list[int] = []
    for copy in copies:
        counts = not times or not recorded.has_answer()
        copy.ask(name)
        took = copy.answer()
        times += [took] if counts else []
    recorded.answer()
    return statistics.mean(times)


def ratios(interpreter: Command, workload: str, names: Sequence[str], options: Command = (),
           attaches: bool = False) -> dict[str, float]:
    """Each function's reported CPU time, to its time alone. It leaves a profile in this folder."""
    path = WORKLOADS / workload
    command = [*interpreter, WORKLOADS / f"clocked{path.suffix}", path]
    with contextlib.ExitStack() as stack:
        copies = [stack.enter_context(running(command)) for _ in range(COPIES)]
        recorded = stack.enter_context(
            attached(command, options) if attaches
            else running(record(*command, options=options, output=PROFILE)))
        reference = {name: time_alone(name, recorded, copies) for name in names}
    rows: list[dict[str, Any]] = json.loads(
        subprocess.check_output([CALLTIME, "report", PROFILE, "--format", "json"]))
    reported = {row["name"].removeprefix("Object#"): row["cpu_incl_ns"] for row in rows
                if row["module"] == str(path)}
    return {name: reported[name] / reference[name] for name in names}
