"""Every kind of machine code runs unchanged, and is counted exactly under the right name."""
import os
import random
import shutil
from pathlib import Path

import pytest

from harness import HAZARDS, Recording, build, calltime, expected_calls
from machine import needs_cpu_flag
from machine_code import (CODE, addresses, assert_calls_equal, assert_expected_calls, build_awkward,
                          build_sqlite, query, record_unchanged, run_callgrind, succeed)

NAMES = CODE / "names.c"


def refusals(recording, module):
    return dict(query(recording, "SELECT name, reason FROM unmeasured WHERE module LIKE ? AND "
                      "reason != 'it is not entered by a call'", f"%/{module}%"))


@pytest.mark.sanitized
@pytest.mark.parametrize("link", ["-pie", "-no-pie", "-static"])
@pytest.mark.parametrize("repeats", [1, 1000])
def test_awkward_assembly(link, repeats):
    recording = record_unchanged(build_awkward(link), str(repeats))
    for name, calls in expected_calls(CODE / "awkward.c").items():
        assert recording.calls(name) == calls * repeats, name
    assert "must stay as it is" in refusals(recording, "awkward")["reads_own_return"]
    # Had a return gone unseen, later calls would seem to come from the function that it left.
    callers = query(recording, "SELECT DISTINCT caller FROM edges WHERE callee = 'printf'")
    assert callers == [("main",)]


@needs_cpu_flag("avx512f")
@pytest.mark.parametrize("options", [[], ["--time-all"], ["--instructions"]], ids=str)
def test_avx512_registers_and_masks_cross_the_hooks(options):
    recording = record_unchanged(build_awkward(), "avx512", options=options)
    # The program adds 100 to each of 1 to 8, and prints the first of the last two sums.
    assert recording.result.stdout == "107\n"
    assert recording.calls("starts_with_avx512") == 1


def test_avx512_code_is_patched_on_any_processor():
    assert not {"starts_with_avx512", "uses_avx512"} & set(
        refusals(Recording(build_awkward()), "awkward"))


@pytest.mark.parametrize("name", ["one_byte", "only_jumps", "falls_through", "uses_flags"])
def test_one_function_works_without_its_neighbours(name):
    recording = record_unchanged(build_awkward(), options=["--only", name, "--only", "printf"])
    assert recording.calls(name) == 8
    assert query(recording, "SELECT * FROM edges WHERE caller = ?", name) == []


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-Os", "-fcf-protection=full"]),
    ("gcc", ["-fno-pie", "-no-pie"]), ("gcc", ["-static"]), ("gcc", ["-static-pie"]),
    ("gcc", ["-fno-plt", "-Wl,-z,noseparate-code"]), ("clang", []), ("clang", ["-Oz"])])
def test_functions_have_their_public_names(compiler, flags):
    recording = record_unchanged(build(NAMES, *flags, compiler=compiler))
    assert_expected_calls(recording, NAMES)
    assert min(recording.calls(name) for name in ("malloc", "memset", "free")) >= 100
    assert recording.calls("nanosleep") == 1
    assert not [row["name"] for row in recording.rows if ".cold" in row["name"]]


def test_resolver_is_told_from_its_choice():
    recording = Recording(build(NAMES, "-static"))
    assert recording.calls("chosen (resolver)") == 1


def stripped(program):
    succeed("strip", program, "-o", "bare")
    return Path("bare").resolve()


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"],
                                   ["-fno-asynchronous-unwind-tables"]])
def test_stripped_program(flags):
    program = build(NAMES, *flags)
    recording = record_unchanged(stripped(program))
    name_of = {name: f"bare+{address:#x}" for name, address in addresses(program).items()}
    for name in ("early", "split", "complain", "dispatch"):
        assert recording.calls(name_of[name]) == expected_calls(NAMES)[name], name
    assert recording.calls("main") == 1
    assert not recording.named(name_of["split.cold"])


def test_program_without_sections():
    program = build(NAMES)
    image = bytearray(stripped(program).read_bytes())
    image[0x28:0x30], image[0x3c:0x40] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
    Path("bare").write_bytes(image)
    recording = record_unchanged(Path("bare").resolve())
    assert recording.calls(f"bare+{addresses(program)['split']:#x}") == 100


@pytest.mark.sanitized
@pytest.mark.parametrize("build_id", ["none", "sha1"])
def test_debuglink(build_id):
    program = build(NAMES, "-g", f"-Wl,--build-id={build_id}")
    bare = stripped(program)
    succeed("objcopy", "--only-keep-debug", program, "bare.debug")
    succeed("objcopy", "--add-gnu-debuglink=bare.debug", bare)
    assert_expected_calls(Recording(bare), NAMES)
    succeed("objcopy", "--only-keep-debug", build(NAMES, "-g", "-O0"), "bare.debug")
    assert not Recording(bare).named("split"), "symbols of another build were used"


def test_debug_file_by_build_id(monkeypatch):
    program = build(NAMES, "-g", "-Wl,--build-id=0xabcdef0123456789")
    bare = stripped(program)
    assert not Recording(bare).named("split")
    os.makedirs("debug/.build-id/ab")
    succeed("objcopy", "--only-keep-debug", program, "debug/.build-id/ab/cdef0123456789.debug")
    monkeypatch.setenv("CALLTIME_DEBUG_PATH", str(Path("debug").resolve()))
    assert_expected_calls(Recording(bare), NAMES)


@pytest.mark.sanitized
def test_cpp_names():
    source = CODE / "overloads.cpp"
    assert_expected_calls(record_unchanged(build(source)), source)


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_and_panics(flags):
    source = CODE / "panics.rs"
    assert_expected_calls(record_unchanged(build(source, *flags)), source)


def test_code_on_both_sides_of_data():
    """BOLT leaves files like this."""
    Path("far.c").write_text('__attribute__((section(".far"), noinline)) int far(int n) '
                             "{ return n - 1; }\nint n;\nint main(void) { return far(++n); }\n")
    succeed("gcc", "-O1", "far.c", "-o", "split", "-Wl,--section-start=.far=0x200000")
    assert record_unchanged("./split").calls("far") == 1


def test_text_relocations_are_left_alone():
    program = build(HAZARDS / "tail_call_chain.c", "-fno-pie", "-mcmodel=large", "-Wl,-z,notext")
    recording = record_unchanged(program)
    assert recording.calls("run_chain") == 0 and recording.calls("printf") == 2
    assert "text relocations" in recording.result.stderr


def test_calls_equal_callgrinds():
    program = build_sqlite()
    assert_calls_equal(record_unchanged(program, 1000), program, run_callgrind(program, 1000))


@pytest.mark.parametrize("library", ["libsqlite3.so.0", "libstdc++.so.6", "libpython3"])
def test_nearly_every_function_is_measured(library):
    paths = [line.split()[-1] for line in succeed("/sbin/ldconfig", "-p").splitlines()
             if line.strip().startswith(library) and "x86-64" in line]
    if not paths:
        pytest.skip(f"{library} is not installed")
    recording = Recording("env", f"LD_PRELOAD={paths[0]}", "true")
    assert query(recording, "SELECT * FROM modules WHERE path LIKE ?", f"%/{library}%")
    functions = succeed("readelf", "--debug-dump=frames", "--debug-dump=no-follow-links", paths[0])
    assert len(refusals(recording, library)) <= functions.count(" FDE ") / 1000


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    return Path("cache/calltime")


def largest_plan(cache):
    """The other is the vDSO's."""
    return max(cache.glob("*.plan"), key=lambda plan: plan.stat().st_size)


def damage_by_flipping(plan):
    image = bytearray(plan.read_bytes())
    image[len(image) // 2] ^= 1
    plan.write_bytes(image)


@pytest.mark.sanitized
@pytest.mark.parametrize("damage", [damage_by_flipping, lambda plan: os.truncate(plan, 100),
                                    lambda plan: os.truncate(plan, 0),
                                    lambda plan: plan.chmod(0o666)],
                         ids=["flipped", "truncated", "empty", "writable by others"])
def test_damaged_plan_is_rebuilt(cache, damage):
    program = build(NAMES, "-static")
    Recording(program)
    plan = largest_plan(cache)
    good = plan.read_bytes()
    damage(plan)
    assert_expected_calls(record_unchanged(program), NAMES)
    assert plan.read_bytes() == good
    assert (cache.stat().st_mode & 0o777, plan.stat().st_mode & 0o777) == (0o700, 0o600)


def test_plan_is_reused_until_its_file_changes(cache):
    same_id = "-Wl,--build-id=0x12345678"
    shutil.copy(build(NAMES, "-static", same_id), "program")
    Recording("./program")
    plan = largest_plan(cache)
    inode = plan.stat().st_ino
    Recording("./program")
    assert largest_plan(cache).stat().st_ino == inode
    shutil.copy(build(NAMES, "-static", "-O0", same_id), "program")
    assert_expected_calls(record_unchanged("./program"), NAMES)


def test_cache_is_bounded(cache):
    cache.mkdir(parents=True)
    for name, age in (("old.plan", 1), ("recent.plan", 2)):
        with open(cache / name, "wb") as hollow:
            hollow.truncate(300 << 20)
        os.utime(cache / name, (age, age))
    Recording(build(NAMES, "-static"))
    assert not (cache / "old.plan").exists() and (cache / "recent.plan").exists()


def test_unusable_cache_is_no_error(cache):
    cache.parent.write_text("not a folder")
    assert_expected_calls(Recording(build(NAMES, "-static")), NAMES)


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", range(6))
def test_damaged_tables_that_the_program_does_not_need(cache, seed):
    """Whatever is then counted, calltime itself must survive to say so."""
    program, chance = build(CODE / "counted.c", "-static"), random.Random(seed)
    image = bytearray(program.read_bytes())
    section_table = int.from_bytes(image[0x28:0x30], "little")
    for _ in range(12):
        image[chance.randrange(section_table, len(image))] = chance.randrange(256)
    Path("damaged").write_bytes(image)
    Path("damaged").chmod(0o700)
    calltime("record", "--", "./damaged")
    assert Path("calltime.db").exists()


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-Wl,-z,now", "-fcf-protection=full"],
                                   ["-static"]], ids=str)
def test_memcpy_and_memmove_are_two_rows(flags):
    recording = record_unchanged(build(CODE / "copies.c", *flags))
    assert sorted(query(recording, "SELECT caller, callee, calls FROM edges WHERE callee LIKE "
                        "'mem%' AND caller IN ('copy_and_move', 'ends_by_moving')")) == [
        ("copy_and_move", "memcpy", 30000), ("copy_and_move", "memmove", 10000),
        ("ends_by_moving", "memmove", 6000)]
