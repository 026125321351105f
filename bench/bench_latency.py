import socket
import statistics
import subprocess
import time
from contextlib import contextmanager
from typing import Iterator

from framework import CALLTIME, ROOT, Bench, Command, Failed, benchmark, record

SUBJECT = ROOT / "tests" / "programs" / "native" / "latency.c"


def figures(output: str, name: str) -> list[int]:
    return [int(line.split()[1]) for line in output.splitlines() if line.split()[0] == name]


@benchmark("latency")
def latency(bench: Bench) -> None:
    """Percentiles and long calls, against the program's own clock."""
    program = bench.compile(SUBJECT)
    for steps in 250, 500, 1000, 5000:
        ratios = []
        for _ in range(bench.rounds or 3):
            seen, = figures(bench.run(record(program, "growing", steps, steps)).output, "p50")
            ratios.append(bench.rows("calltime.db", "-f", "scan")[1]["p50_ns"] / seen)
        bench.report(f"p50 of calls of {seen} ns, to the program's", statistics.median(ratios),
                     at_least=0.9, at_most=1.1)
    longest = max(figures(bench.run(record(program, "rare")).output, "handle"))
    bench.report("max of a rarely slow function, to the program's",
                 bench.rows("calltime.db", "-f", "handle")[1]["max_ns"] / longest,
                 at_least=0.9, at_most=1.1)


@contextmanager
def redis(prefix: Command) -> Iterator[int]:
    """Runs a server under a command, and gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*prefix, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run(["redis-cli", "-p", str(port), "ping"],
                                 capture_output=True).returncode:
                if server.poll() is not None:
                    raise Failed("Redis did not start")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def requests_per_cpu_second(bench: Bench, prefix: Command) -> float:
    """By the server's own CPU time, so that a client on the same processors does not count."""
    def cpu_seconds(port: int) -> float:
        lines = bench.run(["redis-cli", "-p", port, "info", "cpu"]).output.split()
        return sum(float(line.split(":")[1]) for line in lines
                   if line.startswith(("used_cpu_sys:", "used_cpu_user:")))

    requests = 200_000
    with redis(prefix) as port:
        before = cpu_seconds(port)
        bench.run(["redis-benchmark", "-p", port, "-t", "get", "-n", requests, "-P", 4, "-q"])
        return requests / (cpu_seconds(port) - before)


@benchmark("watch")
def watch(bench: Bench) -> None:
    """What Redis keeps of its throughput under --watch and under flow --min-time."""
    bench.require("redis-server", "redis-cli", "redis-benchmark")
    prefixes: dict[str, Command] = {
        "alone": [],
        "default": record(),
        "watch": record(options=["--watch", "call"]),
        "all": record(options=["--time-all"]),
        "flow": [CALLTIME, "flow", "--min-time", "1ms", "-o", "flow.txt", "--"],
    }
    rounds = [{name: requests_per_cpu_second(bench, prefix) for name, prefix in prefixes.items()}
              for _ in range(bench.rounds or 3)]
    speed = {name: statistics.median(each[name] for each in rounds) for name in prefixes}
    bench.report("throughput with --watch call, to the default's",
                 speed["watch"] / speed["default"], at_least=0.9)
    bench.report("throughput with --watch call", speed["watch"] / speed["alone"], at_least=0.75)
    bench.report("throughput under flow --min-time, to --time-all's", speed["flow"] / speed["all"],
                 at_least=0.95)
