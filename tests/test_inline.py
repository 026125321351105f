"""--inline makes inlined functions rows and frames of their own."""
import pytest

from harness import PROGRAMS, Recording, build, calltime

SOURCE = PROGRAMS / "listings" / "inlined.cpp"
TURNS = 1_000_000


def by_name(rows):
    return {row["name"].split("(")[0]: row for row in rows}


@pytest.fixture(scope="module", params=["g++", "clang++"])
def program(request):
    return build(SOURCE, compiler=request.param)


@pytest.fixture(scope="module")
def plain(program, tmp_path_factory):
    return Recording(program, TURNS, output=tmp_path_factory.mktemp("inline") / "plain.db")


@pytest.mark.sanitized
def test_inlined_functions_have_their_time_and_no_count(plain):
    before, rows = by_name(plain.rows), by_name(plain.view("report", "--inline"))
    assert "heavy" not in before
    for key in "wall_incl_ns", "cpu_incl_ns":
        assert rows["<Total>"][key] == before["<Total>"][key]
        assert rows["host"][key] == before["host"][key]
    whole = before["host"]["cpu_excl_ns"]
    assert rows["heavy"]["cpu_excl_ns"] / whole == pytest.approx(5 / 8, abs=0.1)
    assert rows["heavy"]["cpu_incl_ns"] / whole == pytest.approx(3 / 4, abs=0.1)
    assert rows["mix"]["cpu_excl_ns"] / whole == pytest.approx(1 / 4, abs=0.1)
    assert rows["host"]["cpu_excl_ns"] < whole / 10
    assert (rows["heavy"]["calls"], rows["heavy"]["timing"]) == (None, "estimated")
    assert (rows["host"]["calls"], rows["outside"]["calls"]) == (2, TURNS)


def test_they_are_frames_in_stacks(plain):
    folded = calltime("export", plain.path, "--format", "folded", "--inline").stdout
    stacks = {tuple(name.split("(")[0] for name in line.rsplit(" ", 1)[0].split(";"))[-4:]
              for line in folded.splitlines()}
    assert {("main", "host", "heavy", "mix"), ("first", "host", "light", "mix"),
            ("first", "host", "heavy", "outside")} <= stacks
    assert "heavy" in calltime("tree", plain.path, "--inline").stdout


def test_a_name_finds_an_inlined_function_without_the_flag(plain):
    rows = plain.view("callers", "-f", "mix")
    assert set(by_name(row for row in rows if row["role"] == "caller")) == {"heavy", "light"}
    assert "heavy" in by_name(plain.view("report", "-f", "heavy"))
    assert ".rept 250" in calltime("source", plain.path, "-f", "heavy").stdout
    assert "no function matches" in calltime("report", plain.path, "-f", "absent", status=1).stderr


def test_counted_instructions_give_exact_calls(program):
    recording = Recording(program, 2000, options=["--instructions"])
    before, rows = by_name(recording.rows), by_name(recording.view("report", "--inline"))
    assert {name: rows[name]["calls"] for name in ("heavy", "light", "mix", "drain")} == {
        "heavy": 2000, "light": 2000, "mix": 4000, "drain": 20}
    assert rows["mix"]["instructions"] == pytest.approx(4000 * 50, rel=0.05)
    assert rows["<Total>"]["instructions"] == before["<Total>"]["instructions"]

    calltime("merge", "-o", "two.db", recording.path,
             Recording(program, 4000, options=["--instructions"], output="more.db").path)
    assert "12,000" in calltime("report", "two.db", "-f", "mix").stdout
    changes = calltime("diff", recording.path, "more.db", "--inline", "--sort", "calls")
    assert "mix" in changes.stdout
