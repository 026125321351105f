from framework import CALLTIME, WORKLOADS, Bench, Command, benchmark, record


@benchmark("views")
def views(bench: Bench) -> None:
    """Reading the profile of the SQLite workload."""
    program = bench.compile(WORKLOADS / "sqlite.c", "-O2", "-g", "-l:libsqlite3.a", "-lm")
    bench.run(record(program))
    commands: dict[str, Command] = {
        "report": [CALLTIME, "report"],
        "report as JSON": [CALLTIME, "report", "--format", "json"],
        "tree": [CALLTIME, "tree"],
        "export to pprof": [CALLTIME, "export", "--format", "pprof"],
        "load and save": [CALLTIME, "merge", "-o", "copy.db", "calltime.db"],
    }
    took = bench.race(commands, rounds=5)
    bench.report("report on the SQLite workload", took["report"].wall * 1000, "ms", at_most=200)
