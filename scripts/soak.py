"""Runs real programs alone and under calltime, and compares their output, files and status."""
import argparse
import hashlib
import json
import os
import random
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CALLTIME = Path(os.environ.get("CALLTIME_BUILD", ROOT / "build")) / "bin" / "calltime"
TIME_LIMIT = 300

# Each runs in a fresh folder that holds the files of write_inputs.
PROGRAMS = {
    "as": "sh -c 'gcc -S -O2 fib.c && as fib.s -o fib.o'",
    "bash": "bash -c 'f() { (($1 < 2)) && echo 1 || echo $(($1 * $(f $(($1 - 1))))); }; f 12'",
    "bc": "sh -c 'echo \"scale=300; 4*a(1)\" | bc -l'",
    "bzip2": "sh -c 'bzip2 -k words && bzip2 -dc words.bz2'",
    "clang": "clang -O2 -S sqlite.c",
    "cmake": "cmake -E sha512sum words",
    "cp": "cp -r tree copy",
    "dash": "dash -c 'trap \"echo caught\" USR1; kill -USR1 $$; (exit 3); echo $?; exit 4'",
    "date": "date -u -d '2001-02-03 04:05 + 1000 days'",
    "diff": "diff -u fib.c sqlite.c --label old --label new",
    "dpkg": "dpkg-query -W libc6",
    "file": "file fib.c words /bin/ls",
    "find": "sh -c 'find tree -name \"*1*\" -exec wc -c {} + | sort'",
    "g++": "g++ -O2 -S throw.cpp",
    "gawk": "gawk '{ n[length($1)]++ } END { for (i = 1; i < 12; i++) print i, n[i] }' words",
    "gcc": "gcc -O2 -Wl,--build-id=none -s fib.c -o fib",
    "gdb": "gdb -nx -batch -ex 'print 6*7' -ex 'print nosuch' -ex 'python print(2**70)' /bin/ls",
    "git": "sh -c 'git init -q r && cp -r tree r && cd r && git add . && git write-tree && "
           "git grep -c a && rm -rf .git'",
    "go": "gofmt hello.go",
    "grep": "grep -cP '^(\\w)\\w*\\1 ' words",
    "gzip": "sh -c 'gzip -9nk words && gzip -dc words.gz'",
    "java": "java Fib.java 20",
    "jq": "jq -n '[range(5000) | {a: ., b: (. % 7)}] | group_by(.b) | map(map(.a) | add)'",
    "ld": "sh -c 'gcc -O2 -c fib.c && gcc -static -s fib.o -o fib && ./fib 20'",
    "ls": "ls -R tree",
    "m4": "sh -c 'echo \"eval(2**20) translit(soak, a-z, A-Z)\" | m4'",
    "make": "make -s -j2",
    "node": "node -e 'let s = 0; for (let i = 0; i < 3e7; i++) s += i % 7; try { null.x } "
            "catch (e) { console.log(s, e.name, /a+b/.test(\"caab\")) }'",
    "objdump": "objdump -d /bin/true",
    "openssl": "sh -c 'for d in sha1 sha256 sha512 sha3-256; do openssl $d words; done; "
               "openssl enc -aes-256-cbc -pbkdf2 -nosalt -k soak -in words | openssl md5; "
               "openssl prime 170141183460469231731687303715884105727'",
    "perl": "perl -ne '$n{$_}++ for /\\w+/g; END { eval { die \"x\\n\" }; print $@, 0 + keys %n }' "
            "words",
    "python": "python3 -c 'import ctypes, decimal, json, threading, zlib; "
              "t = threading.Thread(target=print, args=[ctypes.CDLL(None).abs(-3)]); t.start(); "
              "t.join(); print(zlib.crc32(json.dumps(list(range(9999))).encode()), "
              "decimal.Decimal(2).sqrt())'",
    "readelf": "readelf -aW /bin/true",
    "ruby": "ruby -e 'f = Fiber.new { 3.times { Fiber.yield _1 } }; p f.resume, f.resume, 3**200; "
            "begin; raise \"x\"; rescue => e; p e; end; p Thread.new { 1 }.value'",
    "rustc": "rustc -O --emit=asm hello.rs",
    "sed": "sed -E 's/([aeiou])(.)/\\2\\1/g' words",
    "sha256sum": "sha256sum words",
    "sort": "sort --parallel=2 -k2 words",
    "sqlite3": "sqlite3 :memory: 'with recursive s(i) as (select 1 union all select i + 1 from s "
               "where i < 50000) select count(distinct i * i % 1009), avg(i) from s'",
    "tar": "tar --sort=name --mtime=@0 -cJf tree.txz tree",
    "xz": "sh -c 'xz -T2 --block-size=100k -k words && xz -dc words.xz'",
    "zstd": "sh -c 'zstd -q -T2 -9 words && zstd -dc words.zst'",
}


@dataclass(frozen=True)
class Outcome:
    status: int
    output: bytes
    files: dict[str, str]


def write_inputs(folder: Path) -> None:
    chance = random.Random(1)
    lines = [" ".join("".join(chance.choices("abcdefghij", k=chance.randint(1, 9)))
                      for _ in range(4)) + "\n" for _ in range(20_000)]
    (folder / "tree").mkdir(parents=True)
    (folder / "words").write_text("".join(lines))
    for number, line in enumerate(lines[:40]):
        (folder / "tree" / str(number)).write_text(line)
    for name in ("fib.c", "sqlite.c", "Fib.java"):
        shutil.copy(ROOT / "bench" / "workloads" / name, folder)
    shutil.copy(ROOT / "tests" / "hazards" / "throw_rethrow.cpp", folder / "throw.cpp")
    (folder / "Makefile").write_text("all: a b\n\tcat $^\na b:\n\techo $@ > $@\n")
    (folder / "hello.go").write_text("package main\nfunc main(){println( 1+2 )}\n")
    (folder / "hello.rs").write_text('fn main() { println!("{}", (1..9).sum::<i32>()); }\n')


def run(command: list[str], folder: Path) -> tuple[Outcome, str]:
    """Returns what a command did, and its standard error."""
    write_inputs(folder)
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, start_new_session=True) as child:
        try:
            output, errors = child.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            output, errors = child.communicate()
    files = {str(path): hashlib.sha1(path.read_bytes()).hexdigest()
             for path in folder.rglob("*") if path.is_file()}
    shutil.rmtree(folder)
    return Outcome(child.returncode, output, files), errors.decode(errors="replace")


def describe(profile: Path) -> str:
    """Raises an error unless the profile opens."""
    report = subprocess.run([CALLTIME, "report", profile, "--format", "json"], check=True,
                            capture_output=True)
    rows = [row for row in json.loads(report.stdout) if row["type"] == "func" and row["calls"]]
    with closing(sqlite3.connect(profile)) as database:
        (refused,) = database.execute("SELECT count(*) FROM unmeasured").fetchone()
    return f"{sum(row['calls'] for row in rows):>13,} calls {len(rows):>6} functions " \
           f"{refused:>5} not measured"


def soak(name: str, options: list[str], scratch: Path) -> bool:
    command, profile = shlex.split(PROGRAMS[name]), scratch / f"{name}.db"
    alone, own_errors = run(command, scratch / "work")
    start = time.monotonic()
    recorded, errors = run([str(CALLTIME), "record", "-o", str(profile), *options, "--", *command],
                           scratch / "work")
    took = time.monotonic() - start
    faults = [part for part in ("status", "output", "files")
              if getattr(alone, part) != getattr(recorded, part)]
    faults += ["messages"] if any(line not in errors for line in own_errors.splitlines()) else []
    faults += [] if profile.exists() else ["profile"]
    if faults:
        print(f"{name:<10} DIFFERS in {', '.join(faults)} (status {recorded.status}, alone "
              f"{alone.status})\n{errors[-1500:]}", flush=True)
    else:
        print(f"{name:<10} same {took:6.1f} s {describe(profile)}", flush=True)
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__, allow_abbrev=False,
                                     epilog="Other options go to calltime record, as --name=value.")
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    arguments, options = parser.parse_known_args()
    if unknown := set(arguments.names) - set(PROGRAMS):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or PROGRAMS:
            if shutil.which(shlex.split(PROGRAMS[name])[0]):
                results.append(soak(name, options, Path(scratch)))
            else:
                print(f"{name:<10} is not installed")
    print(f"{sum(results)} of {len(results)} programs behaved as they do alone")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
