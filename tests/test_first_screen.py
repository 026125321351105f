"""The program's own code, idle threads, and names that are shortened and found again."""
import re

import pytest

from harness import MS, PROGRAMS, Recording, build, calltime
from profiles import Profile, by_name, refusal, sample, table

pytestmark = pytest.mark.sanitized

SITE = "/srv/shop/.venv/lib/python3.11/site-packages"


@pytest.fixture(autouse=True)
def no_terminal(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)


def text(*arguments, **options):
    return calltime(*arguments, **options).stdout


def web_application():
    """dispatch 5 ms > books 10 > fetch 200 > (execute 50, title 20 > render 15)"""
    p = Profile()
    views, models, base, template, built_in = (
        p.add("modules", path=path, native=0) for path in (
            "/srv/shop/views/base.py", "/srv/shop/models/__init__.py", f"{SITE}/web/db/base.py",
            f"{SITE}/web/template.py", "<built-in>"))
    dispatch = p.call(None, p.function("dispatch", template), 3, 5)
    books = p.call(dispatch, p.function("books", views, [98 * MS] * 3, [3 * MS] * 3), 3, 10)
    fetch = p.call(books, p.function("Query.fetch", base, estimated=1), 300, 200)
    p.call(fetch, p.function("Cursor.execute", built_in), 300, 50)
    p.call(p.call(fetch, p.function("Book.title", models), 30, 20),
           p.function("render", template), 30, 15)
    p.save()


def exclusive_ms(*options):
    return {row["name"]: row["wall_excl_ns"] / MS for row in table("report", *options)}


def test_mine_gives_a_library_s_time_to_its_caller():
    web_application()
    assert exclusive_ms("--mine") == {"<Total>": 300, "books": 260, "Book.title": 35,
                                      "<other code>": 5}
    books = by_name(table("report", "--mine"))["books"]
    assert (books["calls"], books["wall_incl_ns"], books["timing"]) == (3, 295 * MS, "estimated")
    assert text("export", "--format", "folded", "--mine").splitlines() == [
        f"books {260 * MS}", f"books;Book.title {35 * MS}", f"<other code> {5 * MS}"]
    assert [row["name"] for row in table("callers", "--mine", "-f", "Book.title")] == [
        "books", "Book.title"]
    assert {row["kind"] for row in table("dist", "--mine")} == {"inclusive"}
    assert "outside the program's own code" in refusal("tree", "--mine", "-f", "render")


@pytest.mark.parametrize("glob, kept", [
    ("db/base.py", {"Query.fetch"}), ("base.py", {"Query.fetch", "books"}),
    ("models", {"Book.title"}), ("*/site-packages/*", {"dispatch", "Query.fetch", "render"}),
    ("tem...te.py", {"dispatch", "render"})])
def test_module(glob, kept):
    web_application()
    rows = exclusive_ms("--module", glob)
    assert rows.pop("<Total>") == sum(rows.values()) == 300
    assert rows.keys() - {"<other code>"} == kept


@pytest.mark.parametrize("view", ["report", "report --sections", "callers", "tree", "dist",
                                  "export --format callgrind", "export --format folded"])
def test_every_view_takes_a_module(view):
    sample().save()
    output = text(*view.split(), "--module", "libc")
    assert "memset" in output and "eval" not in output
    assert "no module matches 'nope'" in refusal(*view.split(), "--module", "nope")


@pytest.mark.parametrize("own, others", [
    (["/home/a/app main", "/home/a/lib/libcore.so step"],
     ["/usr/bin/dash run", "/lib/libc.so.6 read", "[vdso] now", "/home/a/app std::sort<int>(int)",
      "/home/a/app void std::swap<A>(A&)"]),
    (["/usr/bin/sqlite3 main"], ["/usr/lib/libz.so.1 inflate"]),
    (["app.rb Object#run"], ["/var/lib/gems/3.1.0/gems/rack/rack.rb Rack#call",
                             "<internal:gc> GC.start", "/usr/bin/ruby3.1 <runtime>"]),
    (["com.shop com.shop.App.main", "com.shop.db com.shop.db.Pool.get"],
     ["java.util java.util.List.get", "com.vendor com.vendor.Json.parse"]),
    (["(default) Scan.main", "util util.Rows.next"], ["org.h2.index org.h2.index.Scan.next"]),
    (["org.h2.tools org.h2.tools.Server.main", "org.h2.index org.h2.index.Scan.next"],
     ["java.util java.util.List.get"])])
def test_what_is_the_program_s_own(own, others):
    p = Profile()
    for path, name in (entry.split(" ", 1) for entry in own + others):
        native = path[0] in "/[" and not path.endswith(".rb")
        p.call(None, p.function(name, p.add("modules", path=path, native=native)), 1, 1)
    p.save()
    assert exclusive_ms("--mine").keys() == {"<Total>", "<other code>",
                                             *(entry.split(" ", 1)[1] for entry in own)}


def test_modules_are_told_apart():
    web_application()
    for view in ["report"], ["report", "--by", "module"], ["callers"]:
        assert {"views/base.py", "db/base.py", "models/__init__.py", "template.py"} <= set(
            text(*view).split())
    assert "base.py" in by_name(table("report", "--by", "module"))


def threads(*plans):
    """Each plan is a thread's time in ms on a processor, and then in a call that blocks."""
    p = Profile()
    libc, work, calls = p.module("/lib/libc.so.6"), p.function("work"), {}
    for number, (cpu_ms, call, blocked_ms) in enumerate(plans):
        thread = p.thread(200 + number, f"t{number}")
        if call not in calls:
            calls[call] = p.function(call, libc)
        p.call(p.call(None, work, 1, cpu_ms, thread=thread), calls[call], 1, blocked_ms, user_ms=0,
               thread=thread)
    p.save()


@pytest.mark.parametrize("view", ["report", "report --sections", "tree", "callers"])
def test_idle_threads_are_set_aside_in_text(view):
    threads((100, "read", 1), (0, "pthread_cond_wait", 900), (1, "pthread_join", 299))
    output = text(*view.split())
    assert "pthread_" not in output and "1.20 s in 2 idle threads is set aside" in output
    for options in ["--idle"], ["--thread", "t*"], ["--format", "json"], ["--format", "csv"]:
        output = text(*view.split(), *options)
        assert "pthread_cond_wait" in output and "set aside" not in output


@pytest.mark.parametrize("plans", [
    [(0, "pthread_cond_wait", 900)],
    [(100, "read", 1), (0, "read", 900)],
    [(10, "epoll_wait", 990)] * 8], ids=["alone", "blocked on I/O", "sharing all the work"])
def test_a_thread_that_waits_is_not_always_idle(plans):
    threads(*plans)
    assert "set aside" not in text("tree")


def test_a_name_copied_from_the_screen_finds_its_function(monkeypatch):
    names = [f"RDoc::Markup::AttributeManager#convert_{word}" for word in ("attrs", "html")] + [
        "void json_abi_v3::detail::lexer<json_abi_v3::basic_json<std::map, std::vector>>::"
        "scan<char>(std::string const&) const [clone .isra.0]", "x" * 80, "helper", "helper"]
    p = Profile()
    for line, name in enumerate(names):
        p.call(None, p.function(name, source="/a/parse.c", line=line + 1), line + 1, 90 - line)
    p.save()
    for columns in 70, 80, 100, 120:
        monkeypatch.setenv("COLUMNS", str(columns))
        shown = re.findall(r"[|`]-(.*)", text("tree"))
        assert "convert_attrs" in shown[0] and "convert_html" in shown[1] and "scan" in shown[2]
        for calls, name in enumerate(shown, 1):
            assert [row["calls"] for row in table("report", "-f", name)[1:]] == [calls], name
    assert table("report", "-f", "lexer::scan ")[1]["name"] == names[2]


def test_an_absent_function_does_not_hide_the_others():
    sample().save()
    result = calltime("callers", "-f", "absent", "-f", "parse")
    assert "* parse" in result.stdout and "no function matches 'absent'" in result.stderr


def test_top_limits_callers_and_callees():
    p = Profile()
    hub = p.function("hub")
    for i in range(1, 6):
        p.call(p.call(p.call(None, p.function(f"from{i}"), 1, 0), hub, i, 0),
               p.function(f"to{i}"), 1, i)
    p.save()
    lines = text("callers", "-f", "hub", "-n", "2").splitlines()[1:]
    assert [(line.split()[0], re.split("  +", line)[-1]) for line in lines] == [
        ("6", "<3 more>"), ("4", "from4"), ("5", "from5"), ("15", "* hub"), ("1", "to5"),
        ("1", "to4"), ("3", "<3 more>")]
    assert [row["name"] for row in table("callers", "-f", "hub", "-n", "1")] == [
        "from5", "hub", "to5"]


def test_the_summary_leads_with_the_program_s_own_functions():
    summary = Recording(build(PROGRAMS / "views" / "library_user.cpp")).result.stderr
    own, everything = summary.split("All functions:")
    assert re.search(r"NAME\n.* rank_words\(", own) and "std::" not in own.split("Hottest")[0]
    assert re.search(r"Hottest path: main > rank_words\(.*\) > std::", own)
    assert "in 1 idle thread is set aside" in everything and "futex" not in everything
    assert max(map(len, summary.splitlines())) < 300
