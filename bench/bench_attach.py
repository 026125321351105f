import re
import signal
import socket
import statistics
import subprocess
import time
from pathlib import Path

from framework import CALLTIME, Bench, Failed, benchmark

ATTACHES = 100
PAUSE = re.compile(r"paused for ([\d.]+) (\w+)")
MILLISECONDS = {"us": 1e-3, "ms": 1, "s": 1e3}


def memory_kib(pid: int) -> tuple[int, int]:
    """Address space, and resident memory that is not a file's."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmSize"].split()[0]), sum(
        int(status[f"Rss{kind}"].split()[0]) for kind in ("Anon", "Shmem"))


def requests_per_second(bench: Bench, port: int) -> float:
    command = ["redis-benchmark", "-p", str(port), "-t", "get", "-n", "600000", "-P", "16", "--csv"]
    return max(float(bench.run(command).output.splitlines()[1].split('"')[3]) for _ in range(5))


def speed_while_attached(bench: Bench, pid: int, port: int) -> float:
    with subprocess.Popen([CALLTIME, "record", "-q", "-p", str(pid)],
                          stderr=subprocess.DEVNULL) as tool:
        try:
            while "calltime" not in Path(f"/proc/{pid}/maps").read_text() and tool.poll() is None:
                time.sleep(0.05)
            speed = requests_per_second(bench, port)
            if tool.poll() is not None:
                raise Failed("calltime did not stay attached")
            return speed
        finally:
            tool.send_signal(signal.SIGINT)


def attach_under_load(bench: Bench, pid: int, port: int) -> list[float]:
    """Returns the pauses. Every increment that is sent must be answered with the next number."""
    pauses: list[float] = []
    sent = 0
    with socket.create_connection(("127.0.0.1", port)) as client, client.makefile("rb") as replies:
        for _ in range(ATTACHES):
            tool = subprocess.Popen(
                [CALLTIME, "record", "-q", "-p",
                 str(pid), "--duration", "0.05"], stderr=subprocess.PIPE, text=True)
            while tool.poll() is None:
                client.sendall(b"INCR n\r\n" * 50)
                for sent in range(sent + 1, sent + 51):
                    if replies.readline() != b":%d\r\n" % sent:
                        raise Failed(f"request {sent} failed")
            errors = tool.communicate()[1]
            if tool.returncode:
                raise Failed(errors)
            pauses += [float(value) * MILLISECONDS[unit] for value, unit in PAUSE.findall(errors)]
    bench.report("requests answered, none failed", sent / 1e6, "M")
    return pauses


@benchmark("attach")
def attach(bench: Bench) -> None:
    """100 attaches and detaches on a redis-server under load."""
    bench.require("redis-server", "redis-benchmark")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        ["redis-server", "--bind", "127.0.0.1", "--port",
         str(port), "--save", ""], stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(0.5)
            speed = requests_per_second(bench, port)
            bench.report("speed while attached, to before",
                         speed_while_attached(bench, server.pid, port) / speed, at_least=0.8,
                         aim=0.92)
            before = memory_kib(server.pid)
            pauses = attach_under_load(bench, server.pid, port)
            after = memory_kib(server.pid)
            bench.report("median pause", statistics.median(pauses), "ms")
            bench.report("longest pause", max(pauses), "ms", at_most=50)
            bench.report("growth of address space", after[0] - before[0], "KiB", at_most=0)
            bench.report("growth of resident memory", after[1] - before[1], "KiB", at_most=512)
            bench.report("speed afterwards, to before",
                         requests_per_second(bench, port) / speed, at_least=0.9)
        finally:
            server.terminate()
