/*
 * The names that Solaris has for system calls and Linux lacks, which many scripts use. Each row
 * lets one such name stand for one Linux call, on the processors that have that call.
 */
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <stdint.h>

struct solaris_call {
    const char *name, *linux_name;
    /* See struct script_solaris_sites. */
    const char *arguments;
    uint32_t flags_mask, flags;
};

#define AS_IS     "012345"
#define STAT_MASK (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)

static const struct solaris_call solaris_calls[] = {
    {"open64", "open", AS_IS, 0, 0},
    {"open64", "openat", "123", 0, 0},
    {"open64", "openat2", "1", 0, 0},
    {"openat64", "openat", AS_IS, 0, 0},
    {"creat64", "creat", AS_IS, 0, 0},
    {"stat64", "stat", AS_IS, 0, 0},
    {"stat64", "newfstatat", "12", STAT_MASK, 0},
    {"stat64", "statx", "14", STAT_MASK, 0},
    {"lstat64", "lstat", AS_IS, 0, 0},
    {"lstat64", "newfstatat", "12", STAT_MASK, AT_SYMLINK_NOFOLLOW},
    {"lstat64", "statx", "14", STAT_MASK, AT_SYMLINK_NOFOLLOW},
    {"fstat64", "fstat", AS_IS, 0, 0},
    {"fstat64", "newfstatat", "02", AT_EMPTY_PATH, AT_EMPTY_PATH},
    {"fstat64", "statx", "04", AT_EMPTY_PATH, AT_EMPTY_PATH},
    {"statvfs64", "statfs", AS_IS, 0, 0},
    {"fstatvfs64", "fstatfs", AS_IS, 0, 0},
    {"resolvepath", "readlink", AS_IS, 0, 0},
    {"resolvepath", "readlinkat", "123", 0, 0},
    {"pread", "pread64", AS_IS, 0, 0},
    {"pwrite", "pwrite64", AS_IS, 0, 0},
    {"llseek", "lseek", AS_IS, 0, 0},
    {"mmap64", "mmap", AS_IS, 0, 0},
    {"fdsync", "fsync", "0", 0, 0},
    {"fdsync", "fdatasync", "0", 0, 0},
    {"exece", "execve", AS_IS, 0, 0},
    {"exece", "execveat", "123", 0, 0},
    {"exec", "execve", AS_IS, 0, 0},
    {"exec", "execveat", "123", 0, 0},
    {"forksys", "fork", "", 0, 0},
    {"forksys", "vfork", "", 0, 0},
    {"forksys", "clone", "", CLONE_THREAD, 0},
    {"forksys", "clone3", "", CLONE_THREAD, 0},
    {"rexit", "exit_group", AS_IS, 0, 0},
    {"waitsys", "wait4", "", 0, 0},
    {"waitsys", "waitid", AS_IS, 0, 0},
    {"lwp_create", "clone", "", CLONE_THREAD, CLONE_THREAD},
    {"lwp_create", "clone3", "", CLONE_THREAD, CLONE_THREAD},
    {"lwp_exit", "exit", AS_IS, 0, 0},
    {"lwp_kill", "tgkill", "12", 0, 0},
    {"lwp_sigmask", "rt_sigprocmask", "0", 0, 0},
    {"sigaction", "rt_sigaction", AS_IS, 0, 0},
    {"sigprocmask", "rt_sigprocmask", AS_IS, 0, 0},
    {"pollsys", "poll", "01", 0, 0},
    {"pollsys", "ppoll", AS_IS, 0, 0},
    {"so_socket", "socket", AS_IS, 0, 0},
    {"recv", "recvfrom", "0123", 0, 0},
    {"send", "sendto", "0123", 0, 0},
    {"gtime", "time", "", 0, 0},
    {"stime", "settimeofday", "", 0, 0},
    {"stime", "clock_settime", "", 0, 0},
    {"yield", "sched_yield", "", 0, 0},
};
