"""What D scripts learn from a program's symbols and DWARF: types, inlining, instructions."""
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, build, calltime, run

pytestmark = pytest.mark.sanitized

SOURCE = PROGRAMS / "dtrace_types.c"
BUILDS = ["gcc -O0", "gcc -O2", "gcc -O2 -gdwarf-2", "gcc -O2 -flto", "clang -O0", "clang -O2"]


@pytest.fixture(scope="module", params=BUILDS)
def any_build(request):
    compiler, *flags = request.param.split()
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    return build(SOURCE, *flags, compiler=compiler)


@pytest.fixture(scope="module")
def program():
    return build(SOURCE, "-O2")


def trace(text, command, flags="-qn", **options):
    return calltime("dtrace", flags, text, "-c", command, **options)


def words(text, command):
    result = trace(text, command)
    assert result.stderr == ""
    return result.stdout.split()


def test_arguments_have_their_declared_types(any_build):
    assert words("""
        pid$target::follow:entry { printf("%s %d %d %d %s %d\\n", args[0]->name, args[0]->fresh,
            args[0]->grade, args[0]->shelf[1], args[0]->next->name, args[1]); }
        pid$target::follow:return { printf("%s\\n", args[1]->name); }
        pid$target::weigh:entry { printf("%g %d %g %d %d\\n", args[0], args[1], args[3], args[4],
            (int)arg0); }
        pid$target::weigh:return { printf("%.2f\\n", args[1]); }
        pid$target::spill:entry { printf("%d %d %d %d %d", args[0], args[2], args[5], args[6],
            args[7]); }""", any_build) == (
        "tea 1 -3 5 rum -2  rum  1.5 -7 0.25 65535 -7  65531.75  1 2 5 6 7".split())


def test_inlined_function_fires_with_its_arguments(any_build):
    assert words('pid$target::stamp:entry { printf("%s %s %d ", probefunc, args[0]->name, arg1); }',
                 any_build) == "stamp tea 0 stamp tea 1 stamp tea 2 stamp rum 40".split()


def test_print_shows_a_struct_of_the_programs(program):
    output = trace("pid$target:a.out:follow:entry { print(*args[0]); }",
                   f"env A=1 {program}").stdout
    assert re.sub(r"0x\w{8,}", "ADDRESS", output).splitlines()[:-1] == [
        "item_t {", "    char *name = ADDRESS", "    enum size size = LARGE",
        "    unsigned int fresh :1 = 0x1", "    int grade :5 = 0x1d",
        "    short int [2] shelf = [ 0x4, 0x5 ]", "    item_t *next = ADDRESS", "}"]


@pytest.mark.parametrize("description, index, reason", [
    ("pid$target::follow:entry, pid$target::book:entry", 0, "book gives it another type"),
    ("pid$target::follow:entry", 2, "follow has no such parameter"),
    ("pid$target::follow:return", 0, "follow has its result in args[1]"),
    ("pid$target::weigh:entry", 2, "weigh has no integer, pointer, float or double there"),
    ("pid$target:a.out:frame_dummy:entry", 0, "frame_dummy has no debug information"),
    ("BEGIN", 0, "only the proc provider, and the pid"),
])
def test_argument_without_a_type_is_an_integer_and_errors_say_why(program, description, index,
                                                                  reason):
    assert trace(f"{description} {{ @ = sum(args[{index}]); }}", program, "-en").stderr == ""
    assert reason in trace(f"{description} {{ args[{index}]->x; }}", program, status=1).stderr


def test_types_of_a_library_in_cpp_and_of_a_running_process():
    Path("shape.cpp").write_text("""
        struct Base { virtual ~Base(); int id = 7; }; Base::~Base() {}
        struct Shape : Base { int sides = 3; int area(const long &scale);
                              int twice() { return 2 * sides; } };
        __attribute__((noipa)) int Shape::area(const long &scale) { return twice() * scale; }
        extern "C" int run() { return Shape().area(5); }""")
    Path("main.c").write_text('#include <unistd.h>\nint run(void); int main(int n, char **v) {'
                              'write(1, "\\n", 1); do run(); while (n > 1 && !usleep(1000)); }')
    assert run("g++", "-O2", "-g", "-shared", "-fPIC", "-fno-semantic-interposition", "shape.cpp",
               "-o", "libshape.so").returncode == 0
    assert run("gcc", "main.c", "-L.", "-lshape", "-Wl,-rpath,$ORIGIN").returncode == 0
    text = """pid$target:libshape:Shape??area:entry { printf("%d %d ", args[0]->id, *args[1]); }
        pid$target:libshape:Shape??twice:entry { printf("%d ", args[0]->sides); exit(0); }"""
    assert words(text, "./a.out") == ["7", "5", "3"]
    with subprocess.Popen(["./a.out", "loop"], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            assert calltime("dtrace", "-qn", text, "-p", server.pid).stdout.split()[-1] == "3"
        finally:
            server.kill()


def test_inlined_copies_never_unbalance_entries_and_returns():
    Path("both.c").write_text("""volatile int n; int step(void) { return ++n; }
        int (*volatile indirect)(void) = step; int main(void) { step(); indirect(); }""")
    assert run("gcc", "-O2", "-g", "both.c").returncode == 0
    count = "{ @[probename] = count(); }"
    assert words(f"pid$target:a.out:step:entry {count}", "./a.out") == ["entry", "2"]
    assert words(f"pid$target:a.out:st*:entry {count}", "./a.out") == ["entry", "1"]
    result = trace(f"pid$target:a.out:step: {count}", "./a.out", "-n")
    assert result.stdout.split() == ["entry", "1", "return", "1"]
    assert "a.out`step is also inlined" in result.stderr


def test_inlined_function_that_starts_with_a_loop_gets_a_notice():
    Path("spin.c").write_text("volatile int n = 5; static void drain(void) { while (--n); }"
                              "int main(void) { drain(); }")
    assert run("gcc", "-Os", "-g", "spin.c").returncode == 0
    assert "with a loop at its start" in trace("pid$target:a.out:drain:entry {}", "./a.out").stderr


def test_damaged_dwarf_is_survived(program):
    offset, size = (int(word, 16) for word in re.search(
        r"\.debug_info +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).stdout).groups())
    generator = random.Random(7)
    for _ in range(10):
        damaged = bytearray(program.read_bytes())
        for _ in range(4):
            damaged[offset + generator.randrange(size)] = generator.randrange(256)
        Path("damaged").write_bytes(damaged)
        Path("damaged").chmod(0o755)
        result = trace("pid$target:a.out:stamp:entry { print(args[0]); } "
                       "pid$target:a.out:follow:entry { print(*args[0]); }", "./damaged", "-n",
                       status=None)
        assert result.stderr.endswith("has exited\n") or (
            result.returncode == 1 and "invalid probe specifier" in result.stderr)


def test_inlined_function_has_no_return_probe(program):
    assert "has only an entry probe" in trace("pid$target::stamp:return {}", program,
                                              status=1).stderr


def instructions(program, function):
    listing = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", program).stdout
    return [(int(at, 16), text) for at, text in re.findall(r"(?m)^ +(\w+):\t(.*)", listing)]


def test_every_instruction_of_a_function_can_have_a_probe(any_build):
    code = instructions(any_build, "stamp_all")
    start = code[0][0]
    output = words("pid$target::stamp_all:[0-9a-f]* "
                   "{ @[probename, uregs[R_PC] & 0xfff] = count(); }", any_build)
    rows = {int(offset, 16): (int(low), int(count))
            for offset, low, count in zip(*[iter(output)] * 3)}
    assert all(low == (start + offset) & 0xfff for offset, (low, _) in rows.items())
    assert set(rows) <= {address - start for address, _ in code} and rows[0][1] == 1
    calls = [address - start for address, text in code if "<book>" in text]
    assert sum(rows[offset][1] for offset in calls if offset in rows) == 4


def test_probe_at_an_offset_or_address_sees_the_argument_registers(program):
    start = instructions(program, "stamp_all")[0][0]
    assert words(f'pid$target::stamp_all:0, pid$target:a.out:-:{start:x} '
                 '{ printf("%s %d ", probefunc, (int)arg1); }', program) == [
        "stamp_all", "3", "-", "3"]


def test_offset_within_an_instruction_is_refused(program):
    start = instructions(program, "book")[0][0]
    assert "must be where an instruction" in trace("pid$target::book:1 {}", program,
                                                   status=1).stderr
    assert "cannot probe" in trace(f"pid$target:a.out:-:{start + 1:x} {{}}", program).stderr


def test_addresses_of_data_have_names(program):
    assert words('pid$target::book:entry /!n++/ { usym(arg0); uaddr(arg0); umod(arg0); }',
                 program) == ["dtrace_types`ledger", "dtrace_types`ledger+0x8", "dtrace_types"]
