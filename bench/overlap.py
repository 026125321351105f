"""How far a profile's shares of exclusive CPU time agree with perf's, on the program alone."""
import bisect
import re
import sqlite3
from collections import Counter
from contextlib import closing
from functools import cache

from framework import Bench, Command

Place = tuple[str, int]  # a module, and an address in its file

MAPPING = re.compile(r"PERF_RECORD_MMAP2 .*\[0x(\w+)\(0x(\w+)\) @ (\w+) .*\]: r-xp (/.*)")
SAMPLE = re.compile(r"IP:0x(\w+)")
SEGMENT = re.compile(r"LOAD +(\w+) (\w+) \w+ \w+ \w+ R E")


def perf_samples(bench: Bench, command: Command, rate: int = 8000) -> Counter[Place]:
    """Time in the kernel goes to the instruction that entered it, as it does in calltime."""
    @cache
    def displacement(path: str) -> int:
        offset, address = SEGMENT.findall(bench.run(["readelf", "-lW", path]).output)[0]
        return int(address, 16) - int(offset, 16)

    bench.run(["perf", "record", "-q", "-e", "cpu-clock", "-F", rate, "--user-regs=ip", *command])
    script = bench.run(["perf", "script", "-F", "uregs", "--show-mmap-events"]).output
    mappings = [(int(start, 16), int(size, 16), int(offset, 16), path)
                for start, size, offset, path in MAPPING.findall(script)]
    samples: Counter[Place] = Counter()
    for ip, count in Counter(int(ip, 16) for ip in SAMPLE.findall(script)).items():
        places = [(path, ip - start + offset + displacement(path))
                  for start, size, offset, path in mappings if start <= ip < start + size]
        samples[places[-1] if places else ("", 0)] += count
    return samples


def by_function(samples: Counter[Place], profile: str) -> Counter[Place]:
    """Samples in no function that the profile knows stay apart, and so count against it."""
    with closing(sqlite3.connect(profile)) as db:
        functions = db.execute("SELECT path, address, size FROM functions f "
                               "JOIN modules m ON m.id = f.module ORDER BY 1, 2").fetchall()
    totals: Counter[Place] = Counter()
    for (module, address), count in samples.items():
        path, start, size = functions[bisect.bisect(functions, (module, address + 1)) - 1]
        inside = path == module and start <= address < start + size
        totals[(module, start if inside else -1)] += count
    return totals


def cpu_times(profile: str) -> Counter[Place]:
    with closing(sqlite3.connect(profile)) as db:
        rows = db.execute("SELECT r.module, address, sum(cpu_excl_ns) FROM report r "
                          "JOIN functions f ON f.id = r.function GROUP BY 1, 2")
        return Counter({(module, address): ns for module, address, ns in rows})


def overlap(first: Counter[Place], second: Counter[Place]) -> float:
    """The sum over functions of the smaller of the two shares, in percent."""
    wholes = sum(first.values()), sum(second.values())
    return 100 * sum(min(first[place] / wholes[0], second[place] / wholes[1]) for place in first)
