from pathlib import Path

from framework import CALLTIME, WORKLOADS, Bench, Command, Failed, Skipped, added, benchmark

D_SCRIPT = """
pid$target:a.out:fib:entry { self->start[++self->depth] = timestamp; }
pid$target:a.out:fib:return
{
    @latency = quantize(timestamp - self->start[self->depth]);
    self->start[self->depth--] = 0;
}
"""

# The probes are on a file that only this benchmark runs, and the predicate names its process.
BPFTRACE_SCRIPT = """
uprobe:PROGRAM:fib /pid == cpid/ { @depth[tid]++; @start[tid, @depth[tid]] = nsecs; }
uretprobe:PROGRAM:fib /pid == cpid/
{
    @latency = hist(nsecs - @start[tid, @depth[tid]]);
    delete(@start[tid, @depth[tid]]);
    @depth[tid]--;
}
"""


def calls_of_fib(n: int) -> int:
    previous, calls = 1, 1
    for _ in range(n - 1):
        previous, calls = calls, previous + calls + 1
    return calls


def dtrace(script: str, program: Path, n: int) -> Command:
    return [CALLTIME, "dtrace", "-q", "-n", script, "-c", f"{program} {n}"]


def added_ns_per_call(bench: Bench, name: str, fib: Path, n: int, long: Command,
                      short: Command) -> float:
    """The short run makes one call, so the difference leaves out each tool's start-up."""
    took = bench.race({f"alone, fib({n})": [fib, n], name: long, f"{name}, start-up": short})
    seconds = added(took, name, f"{name}, start-up") - took[f"alone, fib({n})"].wall
    return seconds * 1e9 / calls_of_fib(n)


@benchmark("dtrace")
def dtrace_histogram(bench: Bench) -> None:
    """A D script that times each call into a histogram, beside the same script in bpftrace."""
    fib = bench.compile(WORKLOADS / "fib.c", "-O1")
    ours = added_ns_per_call(bench, "calltime", fib, 32, dtrace(D_SCRIPT, fib, 32),
                             dtrace(D_SCRIPT, fib, 1))
    bench.report("added to each call", ours, "ns")

    def time_all(n: int) -> Command:
        return [CALLTIME, "record", "-q", "--time-all", "-o", "fib.db", "--", fib, n]

    bench.report("to the cost of --time-all",
                 ours / added_ns_per_call(bench, "--time-all", fib, 32, time_all(32), time_all(1)),
                 aim=1)

    unnamed = "pid$target:a.out:main:entry { @ = count(); }"
    bench.report("added to a call that no clause names",
                 added_ns_per_call(bench, "main only", fib, 38, dtrace(unnamed, fib, 38),
                                   dtrace(unnamed, fib, 1)), "ns")

    peer = ["bpftrace", "-e", BPFTRACE_SCRIPT.replace("PROGRAM", str(fib)), "-c"]
    try:
        bench.run([*peer, f"{fib} 1"])
    except Failed as failure:
        raise Skipped(f"bpftrace needs root and a kernel with uprobes: {failure}") from failure
    theirs = added_ns_per_call(bench, "bpftrace", fib, 27, [*peer, f"{fib} 27"],
                               [*peer, f"{fib} 1"])
    bench.report("added to each call by bpftrace", theirs, "ns")
    bench.report("bpftrace's added time, to calltime's", theirs / ours, at_least=15)
