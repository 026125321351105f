"""diff --fail-above: whom it blames, when it is certain, and which runs it refuses to judge."""
import itertools
import re

import pytest

from harness import calltime
from profiles import Profile, blamed, by_name, gate, sample, table

pytestmark = pytest.mark.sanitized

USUAL = {"main": (1, 2), "main parse": (50, 100), "main parse scan": (5000, 200),
         "main parse scan memchr": (5000, 60), "main sort": (50, 150), "main write": (50, 120)}


def save(path, changes=(), slowdown=1, start=0, tree=USUAL):
    """A profile from each path's calls and exclusive ms. Names that start with `mem` are libc's."""
    p, functions, contexts = Profile(start=start), {}, {"": None}
    libc = p.module("/lib/libc.so.6")
    for stack, (calls, ms) in {**tree, **dict(changes)}.items():
        parent, _, name = stack.rpartition(" ")
        if name not in functions:
            functions[name] = p.function(name, libc if name.startswith("mem") else 0,
                                         type="gc" if name == "GC" else "func")
        contexts[stack] = p.call(contexts[parent], functions[name], calls, round(ms * slowdown))
    return p.save(path)


def merged(path, slowdowns, changes=(), **options):
    calltime("merge", "-o", path, *(save(f"{i}-{path}", changes, slowdown, i, **options)
                                    for i, slowdown in enumerate(slowdowns)))
    return path


@pytest.mark.parametrize("changes, culprits", [
    ({"main parse scan": (5000, 400)}, [("scan", "main > parse > scan")]),
    ({"main parse check": (50, 200)}, [("check", "main > parse > check")]),
    ({"main audit": (1, 1), "main audit sort": (80, 240)}, [("audit", "main > audit")]),
    ({"main write copy": (50, 5), "main write copy memcpy": (50, 200)},
     [("copy", "main > write > copy")]),
    ({"main parse scan memchr": (25000, 300)}, [("scan", "main > parse > scan")]),
    ({"main parse scan memchr": (5000, 300)}, [("memchr", "main > parse > scan > memchr")]),
    ({"main sort": (50, 300), "main write": (50, 260)},
     [("sort", "main > sort"), ("write", "main > write")])],
    ids=["slower", "new", "new caller of an old function", "new caller of a library",
         "library called more", "slower library", "two causes"])
@pytest.mark.parametrize("slowdown", [1, 1.2])
def test_the_deepest_function_that_explains_the_growth_is_blamed(changes, culprits, slowdown):
    assert sorted(blamed(gate(save("old.db"), save("new.db", changes, slowdown)))) == culprits


@pytest.mark.parametrize("limit", ["calls=5", "cpu_excl=20", "wall_incl=20"])
def test_a_new_function_is_blamed_in_any_column(limit):
    result = gate(save("old.db"), save("new.db", {"main parse check": (4000, 200)}), limit)
    assert blamed(result) == [("check", "main > parse > check")]


def test_a_slow_machine_is_not_a_regression():
    result = gate(save("old.db"), save("new.db", slowdown=1.6), status=0)
    assert "not certain" in result.stderr and result.stderr.count("\n") == 1
    gate("old.db", save("new.db", slowdown=6), status=1)


def test_a_function_that_is_no_longer_inlined_is_not_a_regression():
    split = {"main sort": (50, 10), "main sort swap": (9000, 140)}
    assert not gate(save("old.db"), save("new.db", split), status=0).stderr


def test_a_collection_that_falls_elsewhere_is_not_a_regression():
    old = save("old.db", {"main sort GC": (2, 100)})
    gate(old, save("new.db", {"main write GC": (2, 100)}), status=0)
    assert blamed(gate(old, save("new.db", {"main sort GC": (6, 300)}))) == [
        ("sort", "main > sort")]


def test_an_improvement_elsewhere_is_not_a_regression():
    old = merged("old.db", [1, 1.01, 1.02, 1])
    gate(old, merged("new.db", [0.6, 0.61, 0.6, 0.62], {"main sort": (50, 250)}), status=0)


def test_few_samples_make_a_time_uncertain():
    for samples, status in (20, 0), (20000, 1):
        for path, ms in ("old.db", 100), ("new.db", 150):
            p = Profile()
            main = p.call(None, p.function("main"), 1, 0)
            for name in "a", "b", "c":
                function = p.function(name, estimated=name == "a")
                p.call(main, function, 1000, ms if name == "a" else 100)
                p.add("instructions", function=function, address=1, samples=samples)
            p.save(path)
        gate("old.db", "new.db", status=status)


def test_repeated_runs_settle_what_one_cannot():
    alone = {"main": (1, 500)}
    gate(save("a.db", tree=alone), save("b.db", slowdown=1.3, tree=alone), status=0)
    old = merged("old.db", [1, 1.02, 1.5, 0.99, 1.01], tree=alone)
    assert blamed(gate(old, merged("new.db", [1.3, 1.32, 1.29, 1.9, 1.3], tree=alone))) == [
        ("main", "main")]
    gate(old, merged("noisy.db", [1, 1.9, 1.1, 1.6, 1.7], tree=alone), status=0)


def test_one_bad_run_among_several_is_not_a_regression():
    calltime("merge", "-o", "new.db", save("a.db"), save("b.db", start=1),
             save("c.db", {"main write": (50, 900)}, start=2))
    assert "not certain" in gate(merged("old.db", [1] * 3), "new.db", status=0).stderr


def test_a_cold_page_cache_is_not_a_regression():
    for path, sys_ms in ("old.db", 7), ("new.db", 54):
        p = Profile()
        main = p.call(None, p.function("main"), 1, 0)
        for name in "a", "b", "c":
            p.call(main, p.function(name), 1000, 100)
        p.call(main, p.function("read"), 1000, sys_ms + 4, sys_ms=sys_ms)
        p.save(path)
    gate("old.db", "new.db", "cpu_incl=20", "-f", "read", status=0)


def test_a_slowdown_of_everything_is_blamed_once():
    result = gate(merged("old.db", [1] * 4), merged("new.db", [1.3] * 4))
    assert len(blamed(result)) == 1


def test_unequal_numbers_of_runs_are_compared_by_their_means():
    old, new = merged("old.db", [1] * 2), merged("new.db", [1] * 5)
    assert not gate(old, new, "calls=0", "--fail-above", "cpu_incl=0", status=0).stderr
    assert by_name(table("diff", old, new))["parse"]["new_calls"] == 50
    assert "means for one run" in calltime("diff", old, new).stdout


def test_a_percentile_needs_enough_calls():
    for count, status in (10, 0), (5000, 1):
        for path, slow_ns in ("old.db", 10_000_000), ("new.db", 20_000_000):
            p = Profile()
            latencies = [1_000_000] * (count * 9 // 10) + [slow_ns] * (count // 10)
            p.call(None, p.function("handle", inclusive=latencies), count, sum(latencies) // 10**6,
                   user_ms=0)
            p.save(path)
        gate("old.db", "new.db", "p99=50", status=status)


def test_mine_blames_the_caller_of_a_library():
    new = save("new.db", {"main parse scan memchr": (5000, 300)})
    assert blamed(gate(save("old.db"), new, "cpu_excl=20", "--mine"))[0][0] == "scan"


def test_every_pattern_of_a_gate_must_match():
    save("old.db")
    assert "scan" in calltime("diff", "old.db", "old.db", "-f", "scan", "-f", "typo").stdout
    gate("old.db", "old.db", "calls=1", "-f", "scan", "-f", "typo", status=2)


def flawed(flaw):
    p = sample()
    if flaw == "measured nothing":
        p = Profile()
        p.call(None, p.function("<other code>"), None, 100)
    elif flaw == "NOT COUNTED":
        p.add("notes", run=0, text="12 calls were NOT COUNTED.")
    else:
        p.rows["runs"][0]["exit_status"] = 139 if flaw == "crashed" else 1
    return p.save("flawed.db")


@pytest.mark.parametrize("flaw", ["crashed", "exit status 1", "NOT COUNTED", "measured nothing"])
def test_a_flawed_run_is_an_error(flaw):
    for pair in itertools.permutations([sample().save(), flawed(flaw)]):
        assert re.search(f"cannot judge flawed.db: .*{flaw}", gate(*pair, status=2).stderr)
        calltime("diff", *pair)


def test_a_real_crash_is_an_error():
    calltime("-q", "-o", "old.db", "--", "sh", "-c", "true")
    calltime("-q", "-o", "new.db", "--", "sh", "-c", "kill -SEGV $$", status=139)
    assert "SIGSEGV" in gate("old.db", "new.db", "calls=5", status=2).stderr.splitlines()[-1]
