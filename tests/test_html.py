"""The HTML report, in a real browser."""
import base64
import json
import os
import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
from selenium.common import WebDriverException
from selenium.webdriver import Keys

from browser import BROWSERS
from harness import MS, PROGRAMS, Recording, build, calltime, run
from html_checks import faint_text, too_wide
from native import wait_until
from profiles import Profile, refusal, sample, table

SUBJECT = PROGRAMS / "html_subject.cpp"
MARKUP = """</script><img src=x onerror="document.title='run'"><!-- &amp;"""
NAMES = "tbody a.function"
PAGES = ["", "functions", "flame", "tree", "waits", "startup", "unmeasured"]


def write_report(profile, *options):
    report = Path(profile).resolve().with_suffix(".html")
    calltime("html", profile, "-o", report, *options)
    return report


def block(report, name):
    packed = re.search(f'id="block-{name}">([^<]*)<', report.read_text())[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def function_address(report, name):
    return f"function/{block(report, 'functions')['name'].index(name)}"


def line_of(text):
    return next(n for n, line in enumerate(SUBJECT.read_text().splitlines(), 1) if text in line)


def in_card(title, selector):
    return f'.card[aria-label="{title}"] {selector}'


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(build(SUBJECT), output=tmp_path_factory.mktemp("html") / "subject.db")


@pytest.fixture(scope="module")
def report(recording):
    return write_report(recording.path)


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    output = tmp_path_factory.mktemp("html") / "templates.db"
    program = build(PROGRAMS / "html_templates.cpp")
    return write_report(Recording(program, options=["--instructions"], output=output).path)


def in_firefox_too(test):
    test.browsers = list(BROWSERS)
    return test


def pytest_generate_tests(metafunc):
    """CALLTIME_TEST_BROWSER=firefox runs every test there. Only one browser runs at a time."""
    if "running" in metafunc.fixturenames:
        only = os.environ.get("CALLTIME_TEST_BROWSER")
        names = [only] if only else getattr(metafunc.function, "browsers", ["chromium"])
        metafunc.parametrize("running", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def running(request):
    browser = BROWSERS[request.param]()
    yield browser
    browser.quit()


@pytest.fixture
def browser(running):
    yield running
    running.resize()
    assert running.complaints() == []


def test_a_histogram_s_tail_leads_to_its_calls(browser):
    report = write_report(Recording(build(PROGRAMS / "native" / "latency.c"), "rare").path)
    browser.open(report, function_address(report, "handle"))
    assert "≈ from" in browser.text(in_card("Inclusive latency", ".aside"))
    tail = browser.each(in_card("Inclusive latency", ".to-calls"), "each.hash")
    browser.go(tail[-1].removeprefix("#/"))
    chosen, every = len(browser.texts(".moment.chosen")), len(browser.texts(".moment"))
    assert 0 < chosen == len(browser.texts(".of-call")) < every
    browser.click(in_card("When they happened", ".aside a"))
    assert len(browser.texts(".of-call")) == every
    assert {"handle", "lookup"} <= set(browser.texts(".flame .frame"))
    assert any(text.startswith("It slept") for text in browser.texts(".call-wait"))
    assert faint_text(browser) == too_wide(browser) == []


@pytest.mark.sanitized
def test_numbers_are_those_of_the_report_command(recording, report):
    functions = block(report, "totals")
    keys = list(functions["metrics"])
    rows = [[functions["metrics"][key][i] for key in keys]
            for i, ran in enumerate(functions["ran"]) if ran]
    expected = [[row[key] for key in keys] for row in recording.rows if row["type"] != "total"]
    assert sorted(rows, key=repr) == sorted(expected, key=repr)


@pytest.mark.sanitized
def test_callers_and_callees_add_up(report):
    metrics = block(report, "totals")["metrics"]
    size = block(report, "summary")["functions_per_block"]
    details = [each for first in range(0, len(metrics["calls"]), size)
               for each in block(report, f"details-{first // size}")]
    assert len(details) == len(metrics["calls"])
    times = zip(metrics["wall_incl_ns"], metrics["wall_excl_ns"])
    for each, (inclusive, exclusive) in list(zip(details, times))[:-1]:  # The last is <other code>.
        assert sum(each["callers"].get("wall_ns", [])) == (inclusive or 0)
        assert sum(each["callees"].get("wall_ns", [])) + (exclusive or 0) == (inclusive or 0)


@pytest.mark.sanitized
def test_where_the_report_goes(recording, report):
    shutil.copy(recording.path, "calltime.db")
    assert "calltime.html" in calltime("html").stderr
    assert Path("calltime.html").read_text() == report.read_text()
    assert calltime("html", "-o", "-").stdout == report.read_text()


@pytest.mark.sanitized
@pytest.mark.parametrize("arguments, cause", [
    (["missing.db"], "missing.db"),
    (["-o", "no/such/report.html"], "cannot write no/such/report.html"),
    (["-o", "./calltime.db"], "would replace the profile"),
])
def test_a_failure_is_one_line_and_loses_nothing(recording, arguments, cause):
    shutil.copy(recording.path, "calltime.db")
    Path("calltime.html").write_text("earlier")
    assert cause in refusal("html", *arguments)
    assert Path("calltime.html").read_text() == "earlier"
    assert Path("calltime.db").read_bytes() == recording.path.read_bytes()


@in_firefox_too
def test_overview(browser, recording, report):
    browser.open(report)
    assert browser.text("h1").endswith("html_subject")
    assert f"{recording['<Total>']['calls']:,}" in browser.texts(".tiles dd")
    assert "Exit status0" in browser.text(in_card("The run", ".facts"))
    browser.click(".switch a", "CPU")
    assert browser.texts(in_card("Top functions", NAMES))[0] == "spin"
    browser.click(in_card("Modules", "a"), "html_subject")
    assert set(browser.texts("tbody .module")) == {"html_subject"}


def test_every_column_sorts_both_ways(browser, report):
    browser.open(report, "functions?q=html_subject&thread=all")
    functions = block(report, "totals")
    keys = browser.each(".total [data-key]", "each.dataset.key")
    assert {"calls", "wall_incl_ns", "user_excl_ns", "sys_incl_ns", "p99_ns"} <= set(keys)
    for key in keys:
        for falling in (True, False):
            browser.each(f"#sort-{key}", "each.click()")
            browser.settle()
            ids = browser.each(NAMES, "Number(each.hash.split('/')[2])")
            values = [functions["metrics"][key][i] for i in ids]
            known = sorted((value for value in values if value is not None), reverse=falling)
            assert known and values == known + [None] * (len(values) - len(known)), key
    browser.click("#sort-name")
    assert browser.texts(NAMES) == sorted(browser.texts(NAMES), key=str.lower)


@in_firefox_too
def test_search_survives_sorting_back_and_reloading(browser, report):
    browser.open(report)
    browser.press("/", "KEYS comp")
    assert browser.texts(NAMES) == ["compare_keys"]
    browser.click("#sort-calls")
    address = browser.address
    assert address == "functions?q=KEYS+comp&sort=calls"
    browser.click(NAMES)
    assert browser.text("h1") == "compare_keys"
    browser.back()
    assert browser.address == address and browser.texts(NAMES) == ["compare_keys"]
    browser.open(report, address)
    assert browser.texts(NAMES) == ["compare_keys"]
    browser.press("/", "no such name")
    assert browser.text(".empty") == "No function matches."


def test_a_row_links_to_each_view_of_its_function(browser, report):
    browser.open(report, "functions?q=spin+html_subject")
    for text, tab in [("callers", "Callers and callees"), ("source", "Source"),
                      ("asm", "Disassembly"), ("full asm", "Full disassembly")]:
        browser.click(".views a", text)
        assert (browser.text("h1"), browser.text(".tabs [aria-current]")) == ("spin", tab)
        browser.back()


def test_function_page(browser, report):
    browser.open(report, function_address(report, "spin"))
    callers = browser.texts(in_card("Callers", NAMES))
    assert sorted(callers) == ["compare_keys", "main", "warm_up", "worker"]
    bins = browser.each(in_card("Inclusive latency", ".bin"), "each.ariaLabel")
    assert sum(int(re.search(r": (\d+) call", label)[1]) for label in bins) == 4
    browser.click(in_card("Callers", NAMES), "compare_keys")
    assert "1,000" in browser.texts(in_card("Callees", "td"))


def test_source_and_disassembly_link_to_each_other(browser, report):
    spin = function_address(report, "spin")
    loop = {str(line_of("i < rounds")), str(line_of("sink * 31"))}
    browser.open(report, f"{spin}/source")
    hot = browser.texts(".hot .place")
    assert hot and set(hot) <= loop
    browser.click(".hottest a")
    assert browser.text(".target .place") in hot
    browser.click(".hot .place a")
    assert browser.text(".tabs [aria-current]") == "Disassembly"
    browser.click(".target .place a")
    assert browser.text(".target .place") == hot[0]

    browser.go(f"{spin}/disasm")
    trimmed = browser.texts("[data-address] .place")
    browser.click(".gap a")
    assert browser.text(".target .place") not in trimmed
    assert set(browser.texts("[data-address] .place")) > set(trimmed)
    branch = browser.script("return document.querySelector('.branch').parentNode.textContent")
    browser.click(".branch")
    assert f"0x{browser.text('.target .place')}" in branch

    browser.go(f"{function_address(report, 'main')}/full-disasm")
    browser.click("a.call[href]", "nap")
    assert browser.text("h1") == "nap"


def test_counted_instructions(browser):
    counted = Recording(build(SUBJECT), options=["--instructions", "--only", "spin"])
    report = write_report(counted.path)
    spin = function_address(report, "spin")
    browser.open(report, spin)
    assert f"{counted['spin']['instructions']:,}" in browser.texts(".tiles dd")
    assert "branch" in browser.texts(in_card("Instruction mix", "td"))
    browser.go(f"{spin}/disasm")
    assert "63,000,000" in browser.texts(".runs")
    assert "62,999,996 taken · 4 not taken" in browser.texts(".annotation")


def frame_share(browser, name):
    widths = browser.each(".frame", "[each.ariaLabel, parseFloat(each.style.width)]")
    return sum(width for each, width in widths if each == name) / 100


def main_thread(report):
    summary = block(report, "summary")
    return [thread["tid"] for thread in summary["threads"]].index(summary["processes"][0]["pid"])


@in_firefox_too
def test_flame_graph(browser, recording, report):
    browser.open(report, "flame")
    share = recording["nap"]["wall_incl_ns"] / recording["<Total>"]["wall_incl_ns"]
    assert frame_share(browser, "nap") == pytest.approx(share, abs=1e-4)
    browser.press("/", "nap")
    assert browser.texts(".frame:not(.unmatched)") == ["nap"]
    assert browser.text("#matched").endswith(f"{share:.1%}")
    browser.click(".frame", "nap")
    assert (frame_share(browser, "nap"), frame_share(browser, "spin")) == (1, 0)
    assert browser.texts(".frame:not(.unmatched)") == ["nap"]
    browser.back()
    browser.click(".switch a", "CPU")
    assert frame_share(browser, "nap") < 0.02 and frame_share(browser, "spin") > 0.8
    browser.click(f"#thread option[value='{1 - main_thread(report)}']")
    assert frame_share(browser, "main") == 0 and frame_share(browser, "worker") > 0.9


def test_flame_graph_by_keyboard(browser, report):
    browser.open(report, function_address(report, "nap"))
    browser.click(".button", "In the flame graph")
    browser.press("j", Keys.ARROW_UP)
    assert browser.focused == "main"
    browser.press(Keys.ENTER)
    assert browser.text(".card > header .function") == "main"
    browser.press(Keys.ESCAPE)
    assert browser.text(".card > header .function") == "<Total>"
    browser.press("o")
    assert browser.text("h1") == "main"


@in_firefox_too
def test_call_tree_by_keyboard(browser):
    report = write_report(sample().save())
    browser.open(report, function_address(report, "eval(int, char const*)"))
    browser.click(".button", "In the call tree")
    assert browser.texts(".target td")[:3] == ["90.0 ms15.6%", "40.0 ms", "6"]
    rows = len(browser.texts(NAMES))
    browser.press(Keys.ARROW_DOWN, Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
    assert len(browser.texts(NAMES)) == rows + 1
    browser.press(Keys.ENTER)
    assert browser.text("h1") == "memset"
    browser.back()
    assert browser.text(".target .function") == "memset"
    browser.press(Keys.ARROW_LEFT, Keys.ARROW_LEFT)
    assert browser.text(".target .function") == "parse"
    assert len(browser.texts(NAMES)) == rows

    browser.go("tree?thread=1&clock=cpu")
    assert browser.texts(NAMES) == ["worker", "memset", "nanosleep"]
    assert browser.texts("#node-0 td")[0] == "21.0 ms100.0%"


def test_threads_with_the_same_stack_share_its_rows(browser):
    profile = Profile()
    work, step = profile.function("work"), profile.function("step")
    for thread in [0, profile.thread(101, "second"), profile.thread(102, "third")]:
        profile.call(profile.call(None, work, 1, 10, thread=thread), step, 5, 30, thread=thread)
    browser.open(write_report(profile.save()), "tree")
    assert browser.texts(NAMES) == ["work", "step"]
    assert browser.texts("tbody tr:last-child td")[:3] == ["90.0 ms75.0%", "90.0 ms", "15"]


def test_keys_of_every_page(browser, report):
    browser.open(report)
    for digit, page in reversed(list(enumerate(PAGES, 1))):
        browser.press(str(digit))
        assert browser.address == page
    browser.press("j", "j", "k")
    first = browser.texts(NAMES)[0]
    browser.press(Keys.ENTER, "]")
    assert (browser.text("h1"), browser.address.split("/")[2]) == (first, "callers")
    browser.press("?")
    assert browser.in_view("dialog")
    address = browser.address
    browser.press("3")
    assert browser.address == address
    browser.press(Keys.ESCAPE)

    def background():
        return browser.each("body", "getComputedStyle(each).backgroundColor")

    light = background()
    browser.press("t")
    assert background() != light
    browser.press("t")
    assert background() == light


def test_library_initializers(browser, report):
    browser.open(report, "startup")
    assert "html_subject" in browser.texts(".library .function")
    browser.click(".nested a", "warm_up")
    assert browser.texts(in_card("Callees", NAMES)) == ["spin"]


def test_waits(browser):
    recording = Recording(build(PROGRAMS / "waits" / "planted.c"), "kinds")
    browser.open(write_report(recording.path), "waits?rows=all")
    rows = browser.each("tbody tr", "[...each.querySelectorAll('.line')].map((l) => l.innerText)")
    assert ["look_up", "lock: table_lock", "rebuild_table"] in rows
    frames = browser.each(".frame", "each.ariaLabel")
    assert {"look_up", "lock: table_lock", "io: pipe"} <= set(frames)
    assert "idle: work_ready" not in frames
    browser.click(".heading .switch a", "All")
    assert "idle: work_ready" in browser.each(".frame", "each.ariaLabel")


def test_a_sampled_profile_claims_no_calls_and_no_overhead(browser):
    browser.open(write_report(Recording("sleep", "0.1", options=["--sample"]).path))
    tiles = browser.text(".tiles")
    assert "calls were not counted" in tiles and "overhead" not in tiles


def test_wrong_addresses(browser, report):
    browser.open(report)
    for address in ["nowhere", "function/999999", "function/0/nowhere", "function/constructor"]:
        browser.go(address)
        assert browser.text("h1") == "No such page"
    for address, title in [("functions?sort=__proto__&page=99&module=-1&q=%", "Functions"),
                           ("flame?node=1e9&thread=x", "Flame graph"),
                           ("tree?function=999999", "Call tree"),
                           (function_address(report, "spin") + '/disasm?at="]', "spin")]:
        browser.go(address)
        assert browser.text("h1") == title


def test_what_was_not_measured(browser):
    browser.open(write_report(sample().save()))
    assert "JIT-compiled code was not counted." in browser.texts(".notes li")
    assert "1 function not counted: shorter than a jump" in browser.texts(".notes li")
    browser.click(in_card("What was not measured", "a"))
    assert browser.texts(NAMES) == ["blob", "never_ran"]
    browser.press("/", "than a JUMP")
    assert browser.texts(NAMES) == ["never_ran"]
    browser.click(".reason a", "data in its code")
    assert browser.texts(NAMES) == ["blob"]
    browser.go("unmeasured")
    browser.click(NAMES, "never_ran")
    assert "shorter than a jump" in browser.text(".notice")


@in_firefox_too
def test_names_stay_text(browser):
    profile = Profile(host=MARKUP, program=MARKUP)
    marked = profile.call(None, profile.function(MARKUP, refusal=MARKUP, source=MARKUP), None, 5,
                          user_ms=1)
    profile.call(marked, profile.function("red\x1b[31m\u202e"), 1, 5)
    profile.call(None, profile.function(MARKUP + " too", type="init"), 1, 0)
    profile.thread(101, MARKUP)
    profile.add("notes", run=0, text=MARKUP)
    browser.open(write_report(profile.save()))
    for page in [*PAGES, "function/0", "function/0/source"]:
        browser.go(page)
        assert MARKUP in browser.text("main") and MARKUP in browser.script("return document.title")
        assert browser.texts("img") == []
    browser.go("function/1")
    assert browser.text("h1").isascii() and browser.text("h1").startswith(r"red\x1b[31m")


def test_source_stays_text(browser, report):
    browser.open(report)
    browser.press("/", "operator<(key", Keys.ENTER, "]", "]")
    assert browser.text("h1").startswith("operator<")
    assert SUBJECT.read_text().splitlines()[line_of("</script>") - 1] in browser.texts(".code")


def test_a_coroutine_has_a_histogram_from_entry_to_return(browser):
    Path("app.py").write_text("import asyncio\nasync def handle():\n    await asyncio.sleep(0.02)\n"
                              "for _ in range(3):\n    asyncio.run(handle())\n")
    report = write_report(Recording("/usr/bin/python3", "app.py").path)
    browser.open(report, function_address(report, "handle"))
    assert "3 calls" in browser.text('.card[aria-label^="From entry to return"]')


def test_python_shows_source_with_times_per_method(browser):
    Path("app.py").write_text("#!/usr/bin/python3\ndef inner(n):\n    return sum(range(n))\n\n\n"
                              "def outer():\n    for _ in range(7):\n        inner(1000)\n\n\n"
                              "outer()\n")
    report = write_report(Recording("/usr/bin/python3", "app.py").path)
    browser.open(report, function_address(report, "outer"))
    assert browser.texts(".tabs a") == ["Summary", "Callers and callees", "Source", "Whole file"]
    browser.click(".tabs a", "Whole file")
    assert browser.text(".target .code") == "def outer():"
    assert browser.text('[data-line$=":2"] .runs') == "7"
    assert "leaves out the source" in browser.text(".notice")
    browser.click('[data-line$=":2"] .place a')
    assert browser.text("h1") == "inner"
    browser.go("startup")
    assert browser.texts(".tiles") == [] and "native programs" in browser.text(".empty")


def test_a_profile_with_nothing_in_it(browser):
    browser.open(write_report(Profile().save()))
    assert "No function was called." in browser.texts(".empty")
    for page in PAGES:
        browser.go(page)
        assert browser.texts(".top [aria-current]") and "NaN" not in browser.text("main")


def test_a_large_profile_is_shown_a_page_at_a_time(browser):
    profile = Profile()
    for i in range(50_000):
        profile.call(i // 200 - 1 if i >= 200 else None, profile.function(f"generated_{i}"), 1, i)
    report = write_report(profile.save())
    browser.open(report, "functions")
    assert browser.text("#matched") == "50,000 functions"
    assert browser.texts(NAMES) == [f"generated_{i}" for i in range(49_999, 49_899, -1)]
    browser.click(".pager a", "Next")
    assert browser.texts(NAMES)[0] == "generated_49899" and browser.in_view(NAMES)
    browser.click(".pager a", "Last")
    assert browser.texts(NAMES)[-1] == "generated_0"

    browser.click(NAMES, "generated_0")
    assert browser.text("h1") == "generated_0"
    browser.back()
    assert browser.script("return scrollY") > 1000
    browser.press("/", "_31337")
    assert browser.texts(NAMES) == ["generated_31337"]

    for page in ["flame", "tree"]:
        browser.go(page)
        assert 50 < len(browser.texts("main *")) < 10_000
    browser.click(".more .name")
    assert browser.texts(".more")[0] == "100 more…"


def test_long_names_keep_what_tells_them_apart(browser):
    name = "store::Table<std::pair<int, Key<long>>, std::less<int>>::operator<(Key<long> const&)"
    profile = Profile()
    profile.call(profile.call(None, profile.function("main"), 1, 90), profile.function(name), 1, 10)
    browser.resize(900)
    browser.open(write_report(profile.save()), "functions")
    shown = browser.texts(NAMES)[1]
    assert shown.startswith("store::Table<...>::operator<(") and len(shown) < len(name)
    browser.go("flame")
    label = browser.texts(".frame")[-1]
    assert label.endswith("operator<")
    for copied in shown, label:
        browser.go(f"functions?{urlencode({'q': copied + ' '})}")
        assert browser.each(NAMES, "each.title") == [name]
    browser.go("function/1")
    assert browser.text("h1") == name


def test_a_java_name_does_not_repeat_its_package(browser):
    profile = Profile(program="java.util")
    profile.call(None, profile.function("java.util.HashMap.get(Object)"), 1, 1)
    browser.open(write_report(profile.save()), "functions?q=java.util.hashmap")
    assert browser.texts(NAMES) + browser.texts(".module") == ["HashMap.get(Object)", "java.util"]


def test_a_report_that_was_cut_short_says_so(browser):
    report = write_report(sample().save())
    text = report.read_text()
    report.write_text(text[:text.index("block-details-0") + 100])
    browser.open(report, "function/0")
    assert "incomplete" in browser.text(".subtitle")
    assert len(browser.complaints()) == 1


def shop():
    """A program whose time is mostly in a library, beside a thread that only sleeps."""
    p = Profile(program="/home/me/shop")
    libc = p.module("/usr/lib/libc.so.6")
    start, sort, sleep = (p.function(name, libc) for name in ("start", "qsort", "nanosleep"))
    main = p.call(p.call(None, start, 1, 2), p.function("main"), 1, 8)
    sorting = p.call(p.call(main, p.function("rank"), 5, 10), sort, 5, 300, user_ms=100)
    p.call(sorting, p.function("compare"), 900, 30)
    p.call(main, p.function("load"), 1, 150)
    p.call(main, p.function("garbage collection", libc, type="gc"), 2, 0)
    idler = p.thread(101, "janitor")
    p.call(p.call(None, start, 1, 0, thread=idler), sleep, 1, 2000, user_ms=0, thread=idler)
    return p


def cells(browser, selector):
    return browser.each(selector, "[...each.cells].map((cell) => cell.innerText.split(/\\n/)[0])")


@in_firefox_too
def test_the_first_screen_is_of_the_programs_own_code(browser):
    browser.open(write_report(shop().save()))
    own = in_card("The program's own functions", "tbody tr")
    assert [row[:2] for row in cells(browser, own)] == [
        ["rank", "310 ms"], ["load", "150 ms"], ["compare", "30.0 ms"], ["main", "8.00 ms"]]
    assert browser.texts(in_card("Hottest path", NAMES)) == ["main", "rank", "qsort"]
    assert browser.in_view(own) and browser.in_view(".hottest-step")
    assert "summed over 2 threads" in browser.texts(".tiles dd")
    browser.click(".switch a", "CPU")
    assert browser.texts(in_card("Hottest path", NAMES)) == ["main", "load"]


def test_idle_threads_are_set_aside_until_asked_for(browser):
    report = write_report(shop().save())
    browser.open(report)
    for page in "", "functions", "flame", "tree":
        browser.go(page)
        assert "1 thread that only idled, with 2.00 s" in browser.text("#idle")
        assert "nanosleep" not in browser.text("main")
        browser.click("#idle a")
        assert "nanosleep" in browser.text("main") and browser.texts("#idle") == []
    browser.go(function_address(report, "nanosleep"))
    browser.click(".button", "In the call tree")
    assert browser.text(".target .function") == "nanosleep"


def test_the_switch_to_the_programs_own_code_holds_on_every_page(browser):
    browser.open(write_report(shop().save()), "functions")
    browser.press("m")
    assert browser.texts(NAMES) == ["rank", "load", "compare", "main", "<other code>"]
    assert browser.texts('[data-key="wall_excl_ns"]')[:2] == ["500 ms100.0%", "310 ms62.0%"]
    browser.click(NAMES, "rank")
    assert cells(browser, in_card("Callees", "tbody tr")) == [
        ["In itself", "310 ms", ""], ["compare", "30.0 ms", "900"]]
    browser.press("4")
    assert [row[1:] for row in cells(browser, "tbody tr")] == [
        ["0", "–", "<Total>"], ["8.00 ms", "1", "main"], ["310 ms", "5", "rank"],
        ["30.0 ms", "900", "compare"], ["150 ms", "1", "load"], ["2.00 ms", "–", "<other code>"]]
    browser.press("3")
    assert frame_share(browser, "qsort") == 0 and frame_share(browser, "rank") == 0.68
    browser.click("#scope a", "All code")
    assert frame_share(browser, "qsort") == 0.66
    browser.go("function/1?scope=narrow")
    assert "outside the code that is shown" in browser.text(".notice")
    assert browser.texts(".tiles") == []


@in_firefox_too
def test_inlined_functions_are_behind_a_switch(browser):
    def switch(expected):
        def is_loaded_again():
            with suppress(AssertionError, WebDriverException):  # the page may be unloading
                names = browser.texts(NAMES)
                return names and ("heavy" in " ".join(names)) == expected

        browser.script("document.querySelector('#scope > :last-child a').click()")
        wait_until(is_loaded_again)

    profile = Recording(build(PROGRAMS / "listings" / "inlined.cpp"), 500_000).path
    browser.open(write_report(profile), "functions")
    assert browser.texts(NAMES)[0] == "host(long)"
    switch(True)
    assert browser.texts(NAMES)[:3] == [row["name"]
                                        for row in table("report", profile, "--inline")[1:4]]
    browser.click(NAMES, browser.texts(NAMES)[0])
    assert "mix" in browser.text(in_card("Callees", "tbody"))
    switch(False)
    browser.open(write_report(profile, "--inline"), "functions")
    assert "heavy" in browser.texts(NAMES)[0]
    browser.go("functions?q=host")
    browser.click(NAMES, "host(long)")
    browser.click("a", "Source")
    assert "light(heavy(x))" in browser.text("main")


def test_module_and_mine_open_the_report_narrowed(browser):
    profile = shop().save()
    for options, label in (["--module", "libc*"], "libc*"), (["--mine"], "My code"):
        browser.open(write_report(profile, *options), "functions?thread=all")
        assert browser.text("#scope [aria-current]") == label
        expected = table("report", profile, *options)[1:]
        assert browser.texts(NAMES) == [row["name"] for row in expected]
        assert browser.each('tr:not(.total) [data-key="wall_excl_ns"]', "each.title") == [
            f"{row['wall_excl_ns']:,} ns" for row in expected]
    assert "nowhere" in refusal("html", profile, "--module", "nowhere")


def test_an_unbalanced_run_stands_out_in_a_merged_profile(browser):
    runs = [sample(parse_ms=ms, host=host).save(f"{host}.db")
            for host, ms in [("alpha", 100), ("beta", 400), ("gamma", 100)]]
    calltime("merge", "-o", "all.db", *runs)
    browser.resize(1280)
    browser.open(write_report("all.db"))
    expected = ["parse", "190 ms", "290 ms", "490 ms", "", "1 on beta"]
    assert expected in cells(browser, in_card("Least even over the runs", "tbody tr"))
    browser.click(in_card("Least even over the runs", NAMES), "parse")
    assert cells(browser, in_card("Over the runs", "tbody tr")) == [expected]
    browser.go("functions?q=parse")
    assert cells(browser, "tbody tr")[1][-4:] == [*expected[1:4], "1"] and too_wide(browser) == []


def test_the_clock_holds_from_page_to_page(browser):
    report = write_report(shop().save())
    browser.open(report, f"{function_address(report, 'main')}/callers?clock=cpu")
    browser.click(in_card("Callees", NAMES), "rank")
    assert cells(browser, in_card("Callees", "tbody tr"))[1][:2] == ["qsort", "130 ms"]
    browser.press("3")
    assert "CPU time" in browser.text(".subtitle")


def test_a_search_finds_types_and_frames_too_narrow_to_draw(browser):
    profile = shop()
    profile.add("contexts", parent=1, thread=0, function=profile.function("speck"), calls=1,
                wall_ns=1000, user_ns=1000, sys_ns=0)
    browser.open(write_report(profile.save()), "functions?q=gc")
    assert browser.texts(NAMES) == ["garbage collection"]
    browser.go("flame?q=speck")
    assert "Too narrow to draw: 1 match" in browser.text("#matched")
    assert browser.texts(".holds") == ["main"]
    browser.click("#matched a")
    assert frame_share(browser, "speck") == 1
    browser.go("flame?q=absent")
    assert browser.texts(".unmatched") == [] and "No function" in browser.text("#matched")


def test_keys_work_before_anything_has_the_focus(browser):
    report = write_report(shop().save())
    browser.open(report, "flame?node=2")
    browser.press(Keys.ESCAPE)
    assert browser.address == "flame"
    browser.press(Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    assert browser.focused == "start"
    browser.press("4", Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    assert browser.text(".target .function") == "start"


def test_deep_rows_of_the_tree_are_in_view_and_unknown_calls_are_not_zero(browser):
    profile, node = Profile(), None
    for depth in range(1, 100):
        node = profile.call(node, profile.function(f"level_{depth}"), 1 if depth < 99 else 0, 1)
    browser.open(write_report(profile.save()), "tree?function=98")
    assert cells(browser, ".target")[0][2] == "–"
    for width in 400, 1280:
        browser.resize(width)
        browser.go(f"tree?function=98&{width}")
        assert browser.in_view(".target .function") and too_wide(browser) == []
        assert browser.each(".target .function", "each.scrollWidth - each.clientWidth") == [0]


@in_firefox_too
def test_a_jump_and_back_land_on_their_instruction(browser, templates):
    tally = function_address(templates, "tally")
    browser.open(templates, f"{tally}/full-disasm")
    addresses = browser.each("[data-address]", "each.dataset.address")
    assert len(addresses) > 600
    browser.go(f"{tally}/full-disasm?at={addresses[-100]}")
    assert browser.in_view(".target")

    calls = browser.each("[data-address]", "each.querySelector('.call')?.textContent")
    row = f'[data-address="{addresses[calls.index("memcpy@plt")]}"]'
    browser.click(f"{row} a.call[href]")
    assert browser.text("h1").startswith("memcpy") and "libc" in browser.text(".subtitle")
    browser.back()
    assert browser.in_view(row)

    browser.open(templates, f"{tally}/source")
    browser.click(".card .hot .place a")
    assert browser.in_view(".target")
    code = table("disasm", templates.with_suffix(".db"), "-f", "tally")
    on_line = [each for each in code if each["call_line"] == 25]
    hottest = max(on_line, key=lambda each: (each["samples"], each["executed"]))
    assert browser.text(".target .place") == f"{hottest['address']:x}"


def test_inlining_does_not_bury_the_code(browser, templates):
    tally = function_address(templates, "tally")
    browser.open(templates, f"{tally}/full-disasm")
    [height] = browser.each(".listing", "each.offsetHeight")
    assert height < 1.25 * 20 * len(browser.texts("[data-address]"))
    assert any("stl_tree.h" in note for note in browser.texts(".inlined"))
    browser.go(f"{tally}/source")
    assert browser.texts(".remark") == [] and "1 inlined" in browser.texts(".inlinings summary")


def test_missed_optimisations_come_first(browser):
    source = PROGRAMS / "listings" / "lines.c"
    assert run("gcc", "-O3", "-g", "-fsave-optimization-record", source).returncode == 0
    report = write_report(Recording("./a.out").path)
    browser.open(report, f"{function_address(report, 'scale')}/source")
    below = browser.each("[data-line]", "[each.textContent, each.nextSibling?.textContent]")
    assert next(remark for line, remark in below if "@scalar" in line).startswith("missed")


@pytest.mark.parametrize("width", [400, 1280])
def test_every_page_fits_the_window_and_can_be_read(browser, templates, width):
    tally = function_address(templates, "tally")
    browser.resize(width)
    browser.open(templates)
    for page in [*PAGES, "flame?q=memcmp", tally, f"{tally}/source", f"{tally}/disasm"]:
        browser.go(page)
        assert too_wide(browser) == [], page
        assert width < 1280 or faint_text(browser) == [], page
    assert browser.each(".listing .row:not(.titles) .code", "each.clientWidth")[0] > 250


@pytest.mark.sanitized
def test_a_large_program_keeps_the_listings_that_took_time():
    body = '{ __asm__(".fill 100000, 1, 0x90"); }'
    source = "".join(f"void f{i}(void) {body}\n" for i in range(12))
    calls = "".join(f"f{i}();" for i in range(12))
    Path("large.c").write_text(f"{source} int main(void) {{ {calls}"
                               "for (int i = 0; i < 20000; i++) f11(); return 0; }")
    assert run("gcc", "large.c").returncode == 0
    functions = block(write_report(Recording("./a.out").path), "functions")
    listed = {name for name, has in zip(functions["name"], functions["has_code"]) if has}
    assert {"f11", "main"} <= listed and len(listed & {f"f{i}" for i in range(12)}) < 8


def write_changes(*options):
    """Since the old profile, `rank` has slowed, `load` has gone and `fetch` has come."""
    new = shop()
    new.rows["functions"][6]["name"] = "fetch"
    new.rows["contexts"][5].update(wall_ns=50 * MS, user_ns=50 * MS)
    new.rows["contexts"][3].update(wall_ns=640 * MS, calls=9)
    calltime("diff", shop().save("old.db"), new.save("new.db"), "-o", "changes.html", *options)
    return Path("changes.html").resolve()


@in_firefox_too
def test_changes_by_function(browser):
    browser.open(write_changes(), None)
    assert browser.address == "changes" and browser.texts(".file") == ["old.db", "new.db"]
    assert browser.texts(NAMES)[:3] == ["qsort", "load", "fetch"]
    assert browser.texts('[data-key="wall_excl_ns"]')[:4] == [
        "+240 ms +48.0%500 ms → 740 ms", "+340 ms +113%300 ms → 640 ms",
        "−150 ms −100%150 ms → 0", "+50.0 ms new0 → 50.0 ms"]
    browser.click("#idle a")
    assert browser.text('.total [data-key="wall_excl_ns"]') == "+240 ms +9.6%2.50 s → 2.74 s"
    browser.click(".switch a", "Shrank")
    assert browser.texts(NAMES) == ["load"]
    browser.click(".switch a", "Any change")
    browser.click("#sort-calls")
    assert browser.texts(NAMES)[0] == "qsort"
    browser.press("/", "RANK ")
    assert browser.texts(NAMES) == ["rank"]
    browser.click("#scope a", "My code")
    assert browser.texts('[data-key="wall_excl_ns"]')[1] == "+340 ms +110%310 ms → 650 ms"
    browser.click(NAMES)
    assert browser.text("h1") == "rank" and "650 ms" in browser.texts(".tiles dd")


def test_the_differential_flame_graph(browser):
    browser.open(write_changes(), "changes/flame")
    hues = dict(browser.each(".frame", "[each.ariaLabel, each.style.getPropertyValue('--hue')]"))
    assert hues["qsort"] == hues["fetch"] == "28" and hues["load"] == "245"
    assert hues["compare"] == "" and "nanosleep" not in hues
    assert frame_share(browser, "load") == pytest.approx(150 / 890, abs=1e-4)
    browser.click(".frame", "rank")
    assert browser.text("#zoomed") == "+340 ms · +100% · 340 ms → 680 ms"
    browser.click(".switch a", "CPU")
    assert browser.text("#zoomed") == "140 ms in both"
    for width in 400, 1280:
        browser.resize(width)
        for page in "changes", "changes/flame":
            browser.go(page)
            assert too_wide(browser) == [] and faint_text(browser) == [], page


def test_the_options_of_diff_choose_the_rows(browser):
    for options, names in [(["-f", "load", "-f", "rank"], ["load", "rank"]),
                           (["--mine", "--top", "2"], ["rank", "load"]),
                           (["--sort", "user_excl", "--top", "2"], ["load", "fetch"])]:
        browser.open(write_changes(*options), None)
        assert browser.texts(NAMES) == names


@pytest.mark.sanitized
def test_a_comparison_holds_no_source_and_no_markup(recording):
    profile = Profile(host=MARKUP, program=MARKUP)
    profile.call(None, profile.function(MARKUP), 1, 5)
    calltime("diff", profile.save(), recording.path, "-o", "changes.html")
    report = Path("changes.html")
    assert MARKUP in block(report, "changes")["rows"]["name"] and MARKUP not in report.read_text()
    assert "block-file" not in report.read_text()
    assert not any(block(report, "functions")["has_code"])
