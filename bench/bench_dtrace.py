from pathlib import Path

from framework import (CALLTIME, WORKLOADS, Bench, Command, Failed, Skipped, added, benchmark,
                       slowdown)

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


@benchmark("dtrace-syscalls")
def dtrace_syscalls(bench: Bench) -> None:
    """A D script that counts system calls by name, beside strace."""
    def copy(calls: int) -> list[str]:
        return ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls // 2}"]

    def ours(calls: int) -> Command:
        return [CALLTIME, "dtrace", "-qn", "syscall:::entry { @[probefunc] = count(); }", "-c",
                " ".join(copy(calls))]

    def theirs(calls: int) -> Command:
        return ["strace", "-f", "-c", *copy(calls)]

    costs = {}
    for name, command, calls in ("calltime", ours, 4_000_000), ("strace", theirs, 40_000):
        took = bench.race({f"alone, {calls} calls": copy(calls), name: command(calls),
                           "start-up": command(2)})
        seconds = added(took, name, "start-up") - took[f"alone, {calls} calls"].wall
        costs[name] = seconds * 1e9 / calls
        bench.report(f"added to each system call by {name}", costs[name], "ns")
    bench.report("strace's added time, to calltime's", costs["strace"] / costs["calltime"],
                 at_least=50)


@benchmark("dtrace-stacks")
def dtrace_stacks(bench: Bench) -> None:
    """A D script that samples the stacks of SQLite."""
    sqlite = bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")
    sampled: Command = [CALLTIME, "dtrace", "-qn", "profile-997 { @[ustack()] = count(); }", "-c",
                        f"{sqlite} 1000000"]
    bench.run(sampled)
    took = bench.race({"alone": [sqlite, 1_000_000], "calltime": sampled})
    bench.report("slowdown", slowdown(took, "calltime"), at_most=1.3, aim=1.05)
