"""Compares a profile's counts with callgrind's, which emulates the processor to get them."""
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

OUTPUT = "callgrind.out"
# One line for each instruction, with whole addresses, and the PLT's instructions kept apart.
COMMAND = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={OUTPUT}", "--dump-instr=yes",
           "--dump-line=no", "--compress-pos=no", "--compress-strings=no", "--skip-plt=no"]


@dataclass
class Counts:
    """By address in the program's own file."""
    calls: Counter[int] = field(default_factory=Counter)
    executed: Counter[int] = field(default_factory=Counter)


def read(program: Path) -> Counts:
    counts = Counts()
    module = callee_module = ""
    is_call_cost = False
    for line in Path(OUTPUT).read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            module = value
        elif key == "cob":
            callee_module = value
        elif key == "calls":
            calls, address = value.split()[:2]
            if (callee_module or module) == str(program):
                counts.calls[int(address, 16)] += int(calls)
            callee_module, is_call_cost = "", True
        elif line.startswith("0x"):
            if module == str(program) and not is_call_cost:
                address, executed = line.split()
                counts.executed[int(address, 16)] += int(executed)
            is_call_cost = False
    return counts


def query(profile: Path, program: Path, columns: str, joined: str = "") -> dict[int, int]:
    with closing(sqlite3.connect(profile)) as database:
        return dict(database.execute(
            f"SELECT {columns} FROM functions JOIN modules ON modules.id = module {joined} "
            "WHERE path = ? AND refusal IS NULL AND type = 'func' AND functions.address > 0 "
            # Callgrind gives code outside .text to no module, and sees no jump between
            # functions whose symbols have no size.
            "AND name NOT IN ('_init', '_fini', 'register_tm_clones') GROUP BY 1",
            (str(program),)))


def calls_in(profile: Path, program: Path) -> dict[int, int]:
    """By the address of each function that ran."""
    return query(profile, program, "functions.address, sum(calls)",
                 "JOIN contexts ON function = functions.id")


def executed_in(profile: Path, program: Path) -> dict[int, int]:
    """By the address of each instruction that ran."""
    return query(profile, program, "instructions.address, sum(executed)",
                 "JOIN instructions ON function = functions.id AND executed > 0")


def differences(ours: dict[int, int], theirs: Counter[int]) -> dict[str, tuple[int, int]]:
    return {hex(address): (count, theirs[address]) for address, count in ours.items()
            if count != theirs[address]}
