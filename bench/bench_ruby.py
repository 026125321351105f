from framework import WORKLOADS, Bench, added, benchmark, record, slowdown


@benchmark("ruby")
def ruby(bench: Bench) -> None:
    """Time added to Ruby programs, beside ruby-prof."""
    for name in ("fib.rb", "rdoc.rb"):
        script = WORKLOADS / name
        took = bench.race({
            "alone": ["ruby", script],
            "calltime": record("ruby", script),
            "ruby-prof": ["ruby-prof", "--file", "ruby-prof.txt", script],
        }, rounds=5)
        bench.report(f"{name}: added time, to ruby-prof's",
                     added(took, "calltime") / added(took, "ruby-prof"), at_most=0.6, aim=0.4)
    script = WORKLOADS / "arithmetic.rb"
    took = bench.race({"alone": ["ruby", script], "calltime": record("ruby", script)})
    bench.report("arithmetic.rb: run time, to its own alone", slowdown(took, "calltime"),
                 at_most=4, aim=2)
