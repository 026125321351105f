"""What a test may need of the machine that it runs on.

Each need is a mark that skips the test with a reason, and `./dev test` lists the skips at its end.
A test never branches on the machine by itself, since a branch that does not run goes unseen.
"""
import ctypes
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

SYS_PERF_EVENT_OPEN = 298
SYS_IO_URING_SETUP = 425
CAP_SYS_PTRACE = 19


def needs(what, present):
    return pytest.mark.skipif(not present, reason=f"needs {what}")


def needs_program(name):
    return needs(name, shutil.which(name))


def needs_cpu_flag(flag):
    flags = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[1]
    return needs(f"a processor with {flag}", flag in flags.split())


def may_attach():
    """Whether Yama, if the kernel has it, lets this user trace a process that is not its child."""
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    scope = int(setting.read_text()) if setting.exists() else 0
    capabilities = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    return scope == 0 or scope < 3 and int(capabilities, 16) >> CAP_SYS_PTRACE & 1


def may_open_perf_events():
    """Tries a software clock on this process's user time, which is what calltime asks for."""
    software, size, task_clock, disabled_and_user_only = 1, 64, 1, 0b1100001
    event = struct.pack("IIQ24xQ16x", software, size, task_clock, disabled_and_user_only)
    arguments = map(ctypes.c_long, (0, -1, -1, 0))
    descriptor = ctypes.CDLL(None).syscall(SYS_PERF_EVENT_OPEN, event, *arguments)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def may_use_io_uring():
    descriptor = ctypes.CDLL(None).syscall(SYS_IO_URING_SETUP, 1, ctypes.create_string_buffer(120))
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def may_mount_in_a_user_namespace():
    command = "unshare", "-Urm", "mount", "-t", "tmpfs", "none", "/tmp"
    return subprocess.run(command, capture_output=True).returncode == 0


needs_root = needs("root", os.geteuid() == 0)
needs_attach = needs("the right to attach: Yama's ptrace_scope at 0, or root", may_attach())
needs_perf = needs("the right to call perf_event_open", may_open_perf_events())
needs_io_uring = needs("io_uring", may_use_io_uring())
needs_user_namespaces = needs("user namespaces", may_mount_in_a_user_namespace())
