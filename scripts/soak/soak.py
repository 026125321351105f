"""Runs real programs alone and under calltime, and compares their output, files and status."""
import argparse
import hashlib
import json
import os
import pwd
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from cases import ROOT, Case, read_cases, write_inputs
from clients import CLIENTS, HOST, TIME_LIMIT

BUILD = Path(os.environ.get("CALLTIME_BUILD", ROOT / "build"))
# Some servers are outside an ordinary user's path.
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin",
                               *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])


@dataclass(frozen=True)
class Outcome:
    status: int
    output: bytes
    files: dict[str, str]
    messages: str


class Soak:
    """Runs cases in a scratch folder, as this user or as one who is allowed less."""

    def __init__(self, scratch: Path, options: list[str], unprivileged: bool) -> None:
        self.scratch, self.options = scratch, options
        self.calltime = BUILD / "bin" / "calltime"
        self.environment = {**os.environ, "PATH": SEARCH_PATH}
        self.prefix: list[str] = []
        self.owner: pwd.struct_passwd | None = None
        # A server that starts as root serves its files as another user.
        scratch.chmod(0o755)
        if unprivileged:
            self.forbid_perf()
        if unprivileged and os.geteuid() == 0:
            self.become("nobody")

    def forbid_perf(self) -> None:
        """A seccomp filter refuses perf_event_open, as Docker's does."""
        wrapper = self.scratch / "wrapper"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", wrapper,
                        ROOT / "tests" / "programs" / "native" / "processes.c"], check=True)
        self.prefix = [str(wrapper), "without_perf"]

    def become(self, user: str) -> None:
        """That user may not be able to read the build, and so gets a copy."""
        self.owner = pwd.getpwnam(user)
        subprocess.run(["cmake", "--install", BUILD, "--prefix", self.scratch / "calltime"],
                       check=True, stdout=subprocess.DEVNULL)
        self.calltime = self.scratch / "calltime" / "bin" / "calltime"
        self.prefix[:0] = ["setpriv", f"--reuid={self.owner.pw_uid}",
                           f"--regid={self.owner.pw_gid}", "--clear-groups"]
        folders = (folder for folder in SEARCH_PATH.split(os.pathsep) if folder.startswith("/usr/"))
        self.environment = {"PATH": os.pathsep.join(folders), "HOME": str(self.scratch),
                            "LANG": "C.UTF-8"}
        os.chown(self.scratch, self.owner.pw_uid, self.owner.pw_gid)

    def has(self, case: Case) -> bool:
        return bool(shutil.which(case.program, path=f"{self.environment['PATH']}:/lib"))

    def run(self, case: Case, wrapper: list[str], port: int) -> Outcome:
        folder = self.scratch / "work"
        write_inputs(folder, port)
        for path in [folder, *folder.rglob("*")]:
            if self.owner:
                os.chown(path, self.owner.pw_uid, self.owner.pw_gid)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            child = subprocess.Popen([*self.prefix, *wrapper, *case.command(port)], cwd=folder,
                                     env=self.environment, stdin=subprocess.DEVNULL, stdout=output,
                                     stderr=errors, start_new_session=True)
            try:
                transcript = talk(child, case.client, port) if case.client else None
                child.wait(TIME_LIMIT)
            except subprocess.TimeoutExpired:
                pass
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            status = child.wait()
            output.seek(0)
            errors.seek(0)
            outcome = Outcome(status if status >= 0 else 128 - status,
                              output.read() if transcript is None else transcript,
                              {} if case.client else digests(folder),
                              errors.read().decode(errors="replace"))
        shutil.rmtree(folder)
        return outcome

    def check(self, case: Case) -> bool:
        profile, port = self.scratch / "calltime.db", free_port()
        profile.unlink(missing_ok=True)
        alone = self.run(case, [], port)
        if not has_worked(case, alone):
            print(f"{case.name:<20} FAILS ALONE with status {alone.status}\n"
                  f"{alone.messages[-1500:]}", flush=True)
            return False
        start = time.monotonic()
        wrapper = [str(self.calltime), "record", "-q", "-o", str(profile), *self.options, "--"]
        recorded = self.run(case, wrapper, port)
        took = time.monotonic() - start
        faults = differences(case, alone, recorded) + ([] if profile.exists() else ["profile"])
        if faults:
            print(f"{case.name:<20} DIFFERS in {', '.join(faults)} (status {recorded.status}, "
                  f"alone {alone.status})\n{recorded.messages[-1500:]}", flush=True)
        else:
            print(f"{case.name:<20} same {took:6.1f} s {describe(self.calltime, profile)}",
                  flush=True)
        return not faults


def free_port() -> int:
    with socket.create_server((HOST, 0)) as holder:
        return int(holder.getsockname()[1])


def talk(server: "subprocess.Popen[bytes]", client: str, port: int) -> bytes:
    """Waits until a server answers, and then ends it. The transcript is empty if it never does."""
    deadline = time.monotonic() + TIME_LIMIT
    try:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionRefusedError):
                transcript = CLIENTS[client](port)
                # Some servers give another status if they have not closed every connection yet.
                time.sleep(0.2)
                return transcript
            time.sleep(0.02)
    except (OSError, HTTPException) as error:
        print(f"the {client} client failed: {error!r}")
    finally:
        server.terminate()
    return b""


def digests(folder: Path) -> dict[str, str]:
    return {str(path): hashlib.sha1(path.read_bytes()).hexdigest()
            for path in folder.rglob("*") if path.is_file()}


def has_worked(case: Case, alone: Outcome) -> bool:
    """A case that is broken would fail in the same way under calltime, and prove nothing."""
    if case.client:
        return bool(alone.output) and alone.status != 128 + signal.SIGKILL
    return alone.status == 0 or f"exit {alone.status}" in case.line


def differences(case: Case, alone: Outcome, recorded: Outcome) -> list[str]:
    parts = [part for part in ("status", "output", "files")
             if getattr(alone, part) != getattr(recorded, part)]
    # calltime adds messages of its own, and a server's log has times and process ids in it.
    lost = not case.client and any(line not in recorded.messages
                                   for line in alone.messages.splitlines())
    return parts + ["messages"] * lost


def describe(calltime: Path, profile: Path) -> str:
    """Raises an error unless the profile opens."""
    report = subprocess.run([calltime, "report", profile, "--format", "json"], check=True,
                            capture_output=True)
    rows = [row for row in json.loads(report.stdout) if row["type"] == "func" and row["calls"]]
    with closing(sqlite3.connect(profile)) as database:
        (refused,) = database.execute("SELECT count(*) FROM unmeasured").fetchone()
    return f"{sum(row['calls'] for row in rows):>13,} calls {len(rows):>6} functions " \
           f"{refused:>5} not measured"


def main() -> int:
    cases = read_cases()
    tables = sorted({case.table for case in cases})
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__, allow_abbrev=False,
                                     epilog="Other options go to calltime record, as --name=value.")
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"a program, or one of the tables {', '.join(tables)}")
    parser.add_argument("--unprivileged", action="store_true",
                        help="forbid perf_event_open, and if this is root, run as the user nobody")
    arguments, options = parser.parse_known_args()
    names = set(arguments.names)
    if unknown := names - {case.program for case in cases} - set(tables):
        parser.error(f"no such program or table: {', '.join(sorted(unknown))}")

    same: dict[str, bool] = {}
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch), options, arguments.unprivileged)
        for case in cases:
            if names and not names & {case.program, case.table}:
                continue
            if soak.has(case):
                same[case.program] = soak.check(case) and same.get(case.program, True)
            else:
                print(f"{case.name:<20} is not installed")
    print(f"{sum(same.values())} of {len(same)} programs behaved as they do alone")
    return 0 if all(same.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
