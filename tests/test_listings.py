"""calltime source and calltime disasm, on recordings of real programs."""
import csv
import io
import json
import os
import re
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

from harness import PROGRAMS, Recording, calltime, run

SOURCES = PROGRAMS / "listings"
COMPILERS = ["gcc", "clang"]
RECORD = "-fsave-optimization-record"


def line_of(word, file="lines.c"):
    lines = (SOURCES / file).read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if f"@{word} " in line)


def must(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def make(*flags, compiler="gcc", source="lines.c", edit=None):
    """Copies the sources to tree/ and builds them there."""
    shutil.copytree(SOURCES, "tree", dirs_exist_ok=True)
    if edit:
        path = Path("tree", source)
        path.write_bytes(edit(path.read_bytes()))
    must(compiler, "-O2", "-g", *flags, source, "-o", "program", cwd="tree")
    return Path("tree/program").resolve()


def text(command, function, *options):
    return calltime(command, "--function", function, *options).stdout


def rows(command, function, *options):
    return json.loads(text(command, function, "--format", "json", *options))


def line(function, word, *options, file="lines.c"):
    [row] = [row for row in rows("source", function, *options)
             if row["line"] == line_of(word, file) and row["file"].endswith(file)]
    return row


def change_later(path):
    path.write_text("// a new first line\n" + path.read_text())
    later = path.stat().st_mtime + 5
    os.utime(path, (later, later))


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.timed
def test_time_reaches_lines_through_inlining_without_the_program(compiler):
    recording = Recording(make(compiler=compiler), 8_000_000)
    shutil.rmtree("tree")
    total = recording["churn"]["cpu_excl_ns"]
    assert sum(row["cpu_ns"] for row in rows("disasm", "churn")) == total
    lines = rows("source", "churn")
    own = [row for row in lines if not row["inlined"]]
    assert [row["line"] for row in own] == list(range(line_of("churn"), line_of("churn_end") + 1))
    assert sum(row["self_cpu_ns"] or 0 for row in lines) == pytest.approx(total, rel=0.2)

    call, inner = line("churn", "hot"), line("churn", "stir", file="kernel.h")
    assert call["hot"] and call["cpu_ns"] > total / 2 > call["self_cpu_ns"]
    assert inner["inlined"] == "stir" and inner["self_cpu_ns"] > total / 2
    assert "inlined stir_twice" in call["remarks"]

    listing = calltime("source").stdout
    assert listing.startswith("churn ")
    assert re.search(rf"^##.* {line_of('hot')} +value = stir_twice", listing, re.MULTILINE)
    assert not re.search(r"^##.*return value;", listing, re.MULTILINE)
    listing = text("disasm", "churn")
    assert re.search(rf"kernel.h:{line_of('stir', 'kernel.h')}  .*stir < stir_twice", listing)
    assert re.search(r"@hot \*/\n +kernel.h:", listing)
    assert re.search(r"^##.* 0x[0-9a-f]+  \w", listing, re.MULTILINE)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-gdwarf-4", "-no-pie"]), ("gcc", ["-flto"]), ("gcc", ["-gz"]),
    ("clang", []), ("clang", ["-gdwarf-4"])])
def test_instructions_and_lines_agree_with_binutils(compiler, flags):
    program = make(*flags, compiler=compiler)
    Recording(program)
    listed = [row for row in rows("disasm", "*") if row["module"] == str(program)]
    assert {"main", "scale"} <= {row["name"] for row in listed}
    dumped = re.findall(r"^ +([0-9a-f]+):\t([0-9a-f ]+?) *\t",
                        must("objdump", "-dw", program), re.MULTILINE)
    assert {(f"{row['address']:x}", row["bytes"]) for row in listed} <= set(dumped)

    placed = [row for row in listed if row["line"]]
    assert len(placed) > 50
    answers = must("addr2line", "-e", program, *(hex(row["address"]) for row in placed))
    assert [row["line"] for row in placed] == [int(n) for n in re.findall(r":(\d+)", answers)]


def test_long_names_are_shortened_in_text_and_whole_in_json():
    must("g++", "-O2", "-g", RECORD, PROGRAMS / "html_templates.cpp")
    Recording("./a.out", options=["--remarks", "."])
    listing = text("source", "tally", "--full")
    assert "^ missed" in listing and "[with " not in listing
    assert any("[with " in (row["remarks"] or "") for row in rows("source", "tally"))
    for command in "source", "disasm":
        assert "std::char_traits<char>, std::allocator" not in text(command, "tally", "--full")
        assert any("std::char_traits" in (row["inlined"] or "") for row in rows(command, "tally"))


def test_time_goes_to_the_instruction_that_was_slow():
    Recording(make(source="stalls.c"))
    for function, word in ("chase", "miss"), ("divide", "division"), ("touch", "fault"):
        hottest = max(rows("source", function), key=lambda row: row["cpu_ns"] or 0)
        assert hottest["line"] == line_of(word, "stalls.c"), text("disasm", function)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_split_dwarf_gives_inlining(compiler):
    Recording(make("-gsplit-dwarf", compiler=compiler))
    assert line("churn*", "stir", file="kernel.h")["inlined"] == "stir"
    assert "stir_twice" in line("churn*", "hot")["remarks"]


@pytest.mark.sanitized
def test_counts_branches_and_mix():
    recording = Recording(make("-O1"), options=["--instructions"])
    assert line("every_fourth", "test")["executed"] == 1000
    assert line("every_fourth", "fourth")["executed"] == 250
    assert line("every_fourth", "rare")["executed"] == 0
    code = rows("disasm", "every_fourth")
    [branch] = [row for row in code if row["line"] == line_of("test") and row["kind"] == "branch"]
    assert sorted([branch["taken"], branch["not_taken"]]) == [250, 750]
    total = recording["every_fourth"]["instructions"]
    assert sum(row["executed"] for row in code) == total
    assert sum(row["executed"] for row in code if row["kind"] == "store") == 250

    trimmed, full = text("disasm", "every_fourth"), text("disasm", "every_fourth", "--full")
    assert f"{total:,} instructions" in trimmed and f"store {100 * 250 / total:.1f}%" in trimmed
    assert re.search(r"\.\.\. \d+ instructions", trimmed) and "..." not in full
    assert len(re.findall(r" 0x[0-9a-f]+  [a-z]", full)) == len(code)


@pytest.mark.parametrize("flags, name", [
    ([], "getenv@plt"), (["-fcf-protection", "-Wl,-z,ibtplt"], "getenv@plt"),
    (["-fno-plt"], "getenv@got"), (["-static"], "getenv")])
def test_targets_are_named(flags, name):
    Recording(make(*flags))
    names = {row["target_name"] for row in rows("disasm", "scale")}
    assert {name, "sink"} <= names
    assert any(re.fullmatch(r"scale\+0x[0-9a-f]+", name or "") for name in names)
    assert f"<{name}>" in text("disasm", "scale", "--full")


@pytest.mark.parametrize("flags", [[], ["-g0"]])
def test_cold_part_that_never_ran_is_listed(flags):
    Recording(make(*flags))
    entry, cold = text("disasm", "every_fourth", "--full").split("Cold part")
    assert "<every_fourth.cold" in entry and "<complain>" in cold


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_and_lambdas(compiler):
    Recording(make(compiler=compiler, source="shapes.cpp"))
    area = line("geometry::largest*", "area", file="shapes.cpp")
    assert area["inlined"] == "geometry::Box::area"
    assert line("main::*", "lambda", file="shapes.cpp")["inlined"] is None
    assert "<geometry::largest" in text("disasm", "main::*", "--full")


def test_missing_debug_information_is_said_and_separate_files_are_used():
    program = make()
    must("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "kept.debug")
    must("objcopy", "--strip-debug", "--add-gnu-debuglink=kept.debug", program)
    Recording(program)
    assert "no debug information" in text("source", "churn")
    assert any(row["instruction"].startswith("div") for row in rows("disasm", "churn"))
    result = calltime("source", "--function", "churn", "--format", "json")
    assert json.loads(result.stdout) == [] and "no debug information" in result.stderr

    shutil.move("kept.debug", "tree")
    cache = Path(os.environ["XDG_CACHE_HOME"], "calltime", "dwarf")
    before = set(cache.glob("*"))
    Recording(program)
    [copy] = set(cache.glob("*")) - before
    assert copy.stat().st_mode & 0o077 == 0
    whole = copy.read_bytes()
    for content in whole, whole[:len(whole) // 2], b"":
        copy.write_bytes(content)
        Recording(program)
        assert "stir_twice" in line("churn", "hot")["source"]
        assert copy.read_bytes() == whole
    copy.unlink()


def test_system_library_always_has_code():
    Recording(make())
    assert any(row["kind"] == "return" for row in rows("disasm", "getenv"))


def test_system_library_has_lines_when_counted():
    Recording(make(), options=["--instructions"])
    if "no debug information" in text("disasm", "getenv"):
        pytest.skip("needs the C library's debug package")
    assert "getenv.c" in {Path(row["file"]).name for row in rows("source", "getenv")}


@pytest.mark.parametrize("compiler, words", [
    ("gcc", "is newer than the program"), ("clang", "has changed since it was compiled")])
def test_changed_source_is_said(compiler, words):
    program = make(compiler=compiler)
    Recording(program)
    assert "may not match" not in text("source", "churn")
    shutil.copytree("tree", "original")
    change_later(Path("tree/lines.c"))
    Recording(program)
    assert f"lines.c {words}" in text("source", "churn")
    restore = f"--source-map={program.parent}=original"
    assert words not in text("source", "churn", restore)
    assert "@hot" in line("churn", "hot", restore)["source"]


def test_a_program_replaced_while_it_ran_is_not_listed():
    program = make()
    must("gcc", "-O0", "-g", "lines.c", "-o", "other", cwd="tree")
    Recording("sh", "-c", "tree/program; mv tree/other tree/program")
    assert f"{program} was replaced while the program ran" in text("source", "churn")
    assert rows("disasm", "churn") == []


def test_a_checksum_outweighs_the_date():
    program = make(compiler="clang")
    os.utime(program, (1, 1))
    Recording(program)
    assert "may not match" not in text("source", "churn")


@pytest.mark.sanitized
def test_moved_tree_and_no_source():
    old = make().parent
    old.rename("moved")
    mapped = f"--source-map={old}/=moved"
    Recording("moved/program")
    assert "lines.c was not found" in text("source", "churn")
    assert line("churn", "hot")["source"] is None
    assert line("churn", "hot", f"--source-map={str(old)[:-1]}=moved")["source"] is None
    assert "@hot" in line("churn", "hot", mapped)["source"]

    Recording("moved/program", options=[mapped])
    assert "@hot" in line("churn", "hot")["source"]

    recording = Recording("moved/program", options=[mapped, "--no-source"])
    assert b"@hot" not in recording.path.read_bytes()
    assert "--no-source" in text("source", "churn")
    assert "@hot" in line("churn", "hot", mapped)["source"]


def test_relative_paths_are_found_from_the_run_or_by_a_map():
    program = make(f"-ffile-prefix-map={Path('tree').resolve()}=.")
    Recording(program)
    assert "@hot" in line("churn", "hot", "--source-map=.=tree")["source"]
    Recording(program, cwd="tree")
    assert "@hot" in line("churn", "hot")["source"]


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler, ending", [("gcc", b"\r\n"), ("gcc", b"\r"), ("clang", b"\r\n")])
def test_source_as_people_save_it(compiler, ending):
    def edit(source):
        source = source.replace(b"/* @", "/* é漢\t|".encode() + b"\xe9 \x1b[2J \xc2\x9b \0 @")
        return b"\xef\xbb\xbf" + source.replace(b"        ", b"\t").replace(b"\n", ending)

    Recording(make("-w", compiler=compiler, edit=edit))
    assert line("churn", "hot")["source"] == (
        r"        value = stir_twice(stir_twice(value)); /* é漢   |"
        r"\xe9 \x1b[2J \xc2\x9b \x00 @hot */")
    for command in "source", "disasm":
        for form in "text", "csv", "json":
            output = text(command, "every_fourth", "--full", "--format", form)
            assert "x1b[2J" in output and "may not match" not in output
            assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\ufffd]", output)


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", COMPILERS)
def test_remarks_beside_the_build(compiler):
    Recording(make("-O3", RECORD, compiler=compiler))
    shutil.rmtree("tree")
    assert re.search("passed: (loop )?vectorized", line("scale", "vector")["remarks"])
    assert re.search("missed: [^|]*not vectorized", line("scale", "scalar")["remarks"])
    assert re.search("passed: .*nlin.*", line("churn", "hot")["remarks"])
    listing = text("source", "scale")
    assert re.search(r"@vector \*/\n +\^ passed: ", listing) and "build with" not in listing


def test_a_loop_that_still_loops_is_not_said_to_be_gone():
    def with_doubles(source):
        return source.replace(b"float from", b"double from")

    Recording(make("-O3", RECORD, edit=with_doubles))
    remarks = line("scale", "vector")["remarks"]
    assert "loop vectorized" in remarks and "left over was unrolled" in remarks
    assert "never loops" not in remarks and "completely unrolled" not in remarks


@pytest.mark.parametrize("compiler", COMPILERS)
def test_remarks_from_a_later_build(compiler):
    Recording(make("-O3", compiler=compiler))
    listing = text("source", "scale")
    assert f"build with {RECORD}" in listing
    assert re.search("Compiled by .*(-O3|clang)", listing)
    Path("records/deep").mkdir(parents=True)
    must(compiler, "-O3", "-g", RECORD, "-c", "lines.c", "-o", "../records/deep/any.o", cwd="tree")
    assert "vectorized" in line("scale", "vector", "--remarks=records")["remarks"]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_remarks_of_two_files_with_one_name(compiler):
    make()
    Path("tree/other").mkdir()
    Path("tree/other/lines.c").write_text(
        "\n" * (line_of("vector") - 1) + "int puts(const char *); int other(void)"
        '{ return puts("") + 1; }\n')
    for folder, source in ("a", "lines.c"), ("b", "other/lines.c"):
        Path("tree/objects", folder).mkdir(parents=True)
        must(compiler, "-O3", "-g", RECORD, "-c", source, "-o", f"objects/{folder}/lines.c.o",
             cwd="tree")
    must(compiler, *Path("tree").glob("objects/*/*.o"), "-o", "linked")
    Recording("./linked")
    remarks = line("scale", "vector")["remarks"]
    assert "vectorized" in remarks and "puts" not in remarks


def test_remarks_from_link_time_optimization():
    Recording(make("-O3", "-flto", RECORD))
    assert "loop vectorized" in line("scale*", "vector")["remarks"]


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", COMPILERS)
def test_damaged_record_is_said(compiler):
    program = make(RECORD, compiler=compiler)
    [record] = Path("tree").glob("*.opt*")
    record.write_bytes(record.read_bytes()[:200] + b"\n{ ]")
    os.utime(record, (1, 1))
    Recording(program)
    assert f"{record.name} was not read" in text("source", "scale")
    assert "@vector" in line("scale", "vector")["source"]


@pytest.mark.sanitized
def test_merged_profiles_keep_each_builds_listing():
    program = make("-O3", RECORD)
    Recording(program, output="c.db")
    Recording(program, output="bare.db", options=["--no-source"])
    Recording(make(compiler="g++", source="shapes.cpp"), output="cpp.db")
    calltime("merge", "-o", "calltime.db", "cpp.db", "bare.db", "c.db", "bare.db")
    assert "@vector" in line("scale", "vector")["source"]
    assert "vectorized" in line("scale", "vector")["remarks"]
    assert line("churn", "stir", file="kernel.h")["inlined"] == "stir"
    assert "@area" in line("geometry::largest*", "area", file="shapes.cpp")["source"]
    assert "<getenv@plt>" in text("disasm", "scale", "--full")


@pytest.mark.sanitized
def test_csv_and_refusals():
    Recording(make())
    table = list(csv.DictReader(io.StringIO(text("disasm", "scale", "--format", "csv"))))
    assert [row["instruction"] for row in table] == [
        row["instruction"] for row in rows("disasm", "scale")]

    for arguments, words in ((["--function", "absent"], "absent"),
                             (["--source-map", "plain"], "OLD=NEW"),
                             (["--remarks", "nowhere"], "not a folder")):
        result = calltime("source", *arguments, status=None)
        assert result.returncode and words in result.stderr and not result.stdout

    database = sqlite3.connect("calltime.db")
    database.execute("UPDATE listing_parts SET lines = ?", [b"\x7f" * 16])
    database.commit()
    result = calltime("source", status=None)
    assert result.returncode == 1 and "listing_parts is damaged" in result.stderr


def method_lines(function, *options):
    return [(row["source"].strip(), row["executed"]) for row in rows("source", function, *options)]


def test_python_methods():
    Path("job.py").write_text(
        "def keep(f):\n    return f\n\n@keep\ndef work(\n    n,\n):\n    def step(i):\n"
        "        return i\n\n    return [*map(step, range(n))]\n\nwork(7)\n")
    recording = Recording(sys.executable, "job.py")
    assert method_lines("work") == [
        ("@keep", 1), ("def work(", None), ("n,", None), ("):", None), ("def step(i):", 7),
        ("return i", None), ("", None), ("return [*map(step, range(n))]", None)]
    assert sum(row["self_cpu_ns"] or 0 for row in rows("source", "work")) == (
        recording["work"]["cpu_excl_ns"] + recording["work.<locals>.step"]["cpu_excl_ns"])
    whole = method_lines("work", "--full")
    assert len(whole) == 13 and whole[0] == ("def keep(f):", 1)
    assert "no machine code" in text("disasm", "work")


@pytest.mark.skipif(not shutil.which("ruby"), reason="needs Ruby")
def test_ruby_methods():
    Path("job.rb").write_text(
        "def work(n)\n  n\nrescue\n  0\nend\nending = 1\n3.times { work 1 }\n")
    Recording("ruby", "--disable-gems", "job.rb")
    assert method_lines("Object#work") == [
        ("def work(n)", 3), ("n", None), ("rescue", None), ("0", None), ("end", None)]


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_java_methods_under_a_source_root():
    source = Path("src/main/java/shop/Job.java")
    source.parent.mkdir(parents=True)
    source.write_text(
        "package shop;\nclass Job {\n  static int work(int n) {\n    // Recurs.\n"
        "    return n == 0 ? 0 : work(n - 1);\n  }\n"
        "  public static void main(String[] a) { work(4); }\n}\n")
    must("javac", "-d", "classes", source)
    Recording("java", "-cp", "classes", "shop.Job")
    assert method_lines("shop.Job.work") == [
        ("static int work(int n) {", 5), ("// Recurs.", None),
        ("return n == 0 ? 0 : work(n - 1);", None), ("}", None)]
