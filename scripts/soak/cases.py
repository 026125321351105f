"""
The soak's cases, and the files that they work on.

A table in tables/ has a case on each line: a program's name, then a shell command, which may go on
in indented lines. A second case of one program is named PROGRAM:WORD. Each command must print the
same and leave the same files on every run. It runs in a fresh folder that holds the files of
inputs/ and those that write_inputs adds. @PORT@ stands for a free port, there and in a command.
"""
import random
import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


@dataclass(frozen=True)
class Case:
    table: str
    name: str
    client: str | None
    line: str

    @property
    def program(self) -> str:
        return self.name.partition(":")[0]

    def command(self, port: int) -> list[str]:
        """A simple command is run without a shell, so that the program itself is the first one."""
        line = self.line.replace("@PORT@", str(port))
        unquoted = re.sub(r"'[^']*'", "", line)
        return ["sh", "-c", line] if re.search(r"[|&;<>$]", unquoted) else shlex.split(line)


def read_cases() -> list[Case]:
    cases = []
    for table in sorted((HERE / "tables").glob("*.txt")):
        text = re.sub(r"\n +", " ", table.read_text())
        for name, client, line in re.findall(r"^([^#\s]\S*) +(?:\[(\w+)\] )?(.*)", text, re.M):
            cases.append(Case(table.stem, name, client or None, line))
    return cases


@cache
def random_lines() -> list[str]:
    chance = random.Random(1)
    return [" ".join("".join(chance.choices("abcdefghij", k=chance.randint(1, 9)))
                     for _ in range(4)) + "\n" for _ in range(20_000)]


def write_inputs(folder: Path, port: int) -> None:
    (folder / "tree").mkdir(parents=True)
    for path in (HERE / "inputs").iterdir():
        if path.is_file():
            (folder / path.name).write_text(path.read_text().replace("@PORT@", str(port)))
    words = "".join(random_lines()).encode()
    (folder / "words").write_bytes(words)
    (folder / "picture.ppm").write_bytes(b"P6 200 200 255\n" + words[:3 * 200 * 200])
    for number, line in enumerate(random_lines()[:40]):
        (folder / "tree" / str(number)).write_text(line)
    for name in ("fib.c", "sqlite.c", "Fib.java"):
        shutil.copy(ROOT / "bench" / "workloads" / name, folder)
    shutil.copy(ROOT / "tests" / "hazards" / "throw_rethrow.cpp", folder / "throw.cpp")
