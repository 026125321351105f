"""Where the names of a stripped program's functions come from, counted or sampled."""
import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from harness import PROGRAMS, Recording, build, calltime, run
from machine import needs, needs_program

CHAIN = PROGRAMS / "sampling" / "chain.c"
both_modes = pytest.mark.parametrize("options", [[], ["--sample"]], ids=["counted", "sampled"])


def check(*command):
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def strip_apart():
    """Leaves `chain`, stripped, and its symbols and DWARF in `debug`."""
    shutil.copy(build(CHAIN, "-g", "-Wl,--build-id"), "chain")
    check("objcopy", "--only-keep-debug", "chain", "debug")
    check("strip", "chain")


@needs_program("xz")
@both_modes
def test_names_from_gnu_debugdata(options):
    strip_apart()
    check("strip", "--strip-debug", "debug")
    check("xz", "debug")
    check("objcopy", "--add-section", ".gnu_debugdata=debug.xz", "chain")
    assert Recording("./chain", options=options).named("inner")


def test_a_damaged_gnu_debugdata_is_passed_over():
    strip_apart()
    Path("junk").write_bytes(b"\xfd7zXZ\0" + bytes(100))
    check("objcopy", "--add-section", ".gnu_debugdata=junk", "chain")
    assert not Recording("./chain", options=["--sample"]).named("inner")


@needs("an objcopy with zstd", "zstd" in run("objcopy", "--help").stdout)
@pytest.mark.parametrize("apart", [False, True])
def test_lines_from_sections_compressed_with_zstd(apart):
    strip_apart()
    if apart:
        check("objcopy", "--compress-debug-sections=zstd", "debug")
        check("objcopy", "--add-gnu-debuglink=debug", "chain")
    else:
        check("objcopy", "--compress-debug-sections=zstd", build(CHAIN, "-g"), "chain")
    Recording("./chain", options=["--sample"])
    assert "sink++" in calltime("source", "-f", "inner").stdout


@both_modes
def test_names_and_lines_from_debuginfod(options):
    strip_apart()
    build_id = re.search(r"Build ID: (\w+)", check("readelf", "-n", "chain"))[1]
    os.renames("debug", f"served/buildid/{build_id}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            recording = Recording("./chain", options=options, env={
                **os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"), "no_proxy": "127.0.0.1"})
        finally:
            server.shutdown()
    assert recording.named("inner")
    assert "sink++" in calltime("source", "-f", "inner").stdout


@needs_program("dpkg-query")
def test_the_debug_package_is_named_once():
    Path("input").write_bytes(os.urandom(8 << 20))
    recording = Recording("gzip", "input", options=["--sample"],
                          env={**os.environ, "DEBUGINFOD_URLS": ""})
    if recording.named("deflate"):
        pytest.skip("needs a gzip with no symbols")
    assert recording.result.stderr.count("gzip-dbgsym") == 1


@both_modes
def test_a_path_with_a_newline_can_be_listed(options):
    program = Path("two\nlines").resolve()
    shutil.copy(build(CHAIN, "-g"), program)
    recording = Recording(program, options=options)
    assert recording["inner"]["module"].endswith("two\nlines")
    assert "sink++" in calltime("source", "-f", "inner").stdout
