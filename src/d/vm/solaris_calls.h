/*
 * The names that Solaris has for system calls and Linux lacks, which many scripts use. Each row
 * lets one such name stand for one Linux call.
 */
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>

struct solaris_call {
    char name[12];
    uint16_t number;
    char arguments[7]; /* for each of Solaris's arguments, the index of the Linux one */
    /* Where a Linux call does several jobs, its flags tell them apart. */
    uint32_t flags_mask, flags;
};

#define AS_IS     "012345"
#define STAT_MASK (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)

static const struct solaris_call solaris_calls[] = {
    {"open64", SYS_open, AS_IS, 0, 0},
    {"open64", SYS_openat, "123", 0, 0},
    {"openat64", SYS_openat, AS_IS, 0, 0},
    {"creat64", SYS_creat, AS_IS, 0, 0},
    {"stat64", SYS_stat, AS_IS, 0, 0},
    {"stat64", SYS_newfstatat, "12", STAT_MASK, 0},
    {"stat64", SYS_statx, "14", STAT_MASK, 0},
    {"lstat64", SYS_lstat, AS_IS, 0, 0},
    {"lstat64", SYS_newfstatat, "12", STAT_MASK, AT_SYMLINK_NOFOLLOW},
    {"lstat64", SYS_statx, "14", STAT_MASK, AT_SYMLINK_NOFOLLOW},
    {"fstat64", SYS_fstat, AS_IS, 0, 0},
    {"fstat64", SYS_newfstatat, "02", AT_EMPTY_PATH, AT_EMPTY_PATH},
    {"fstat64", SYS_statx, "04", AT_EMPTY_PATH, AT_EMPTY_PATH},
    {"statvfs64", SYS_statfs, AS_IS, 0, 0},
    {"fstatvfs64", SYS_fstatfs, AS_IS, 0, 0},
    {"resolvepath", SYS_readlink, AS_IS, 0, 0},
    {"resolvepath", SYS_readlinkat, "123", 0, 0},
    {"pread", SYS_pread64, AS_IS, 0, 0},
    {"pwrite", SYS_pwrite64, AS_IS, 0, 0},
    {"llseek", SYS_lseek, AS_IS, 0, 0},
    {"mmap64", SYS_mmap, AS_IS, 0, 0},
    {"fdsync", SYS_fsync, "0", 0, 0},
    {"fdsync", SYS_fdatasync, "0", 0, 0},
    {"exece", SYS_execve, AS_IS, 0, 0},
    {"exece", SYS_execveat, "123", 0, 0},
    {"exec", SYS_execve, AS_IS, 0, 0},
    {"exec", SYS_execveat, "123", 0, 0},
    {"forksys", SYS_fork, "", 0, 0},
    {"forksys", SYS_vfork, "", 0, 0},
    {"forksys", SYS_clone, "", CLONE_THREAD, 0},
    {"forksys", SYS_clone3, "", CLONE_THREAD, 0},
    {"rexit", SYS_exit_group, AS_IS, 0, 0},
    {"waitsys", SYS_wait4, "", 0, 0},
    {"waitsys", SYS_waitid, AS_IS, 0, 0},
    {"lwp_create", SYS_clone, "", CLONE_THREAD, CLONE_THREAD},
    {"lwp_create", SYS_clone3, "", CLONE_THREAD, CLONE_THREAD},
    {"lwp_exit", SYS_exit, AS_IS, 0, 0},
    {"lwp_kill", SYS_tgkill, "12", 0, 0},
    {"lwp_sigmask", SYS_rt_sigprocmask, "0", 0, 0},
    {"sigaction", SYS_rt_sigaction, AS_IS, 0, 0},
    {"sigprocmask", SYS_rt_sigprocmask, AS_IS, 0, 0},
    {"pollsys", SYS_poll, "01", 0, 0},
    {"pollsys", SYS_ppoll, AS_IS, 0, 0},
    {"so_socket", SYS_socket, AS_IS, 0, 0},
    {"recv", SYS_recvfrom, "0123", 0, 0},
    {"send", SYS_sendto, "0123", 0, 0},
    {"gtime", SYS_time, "", 0, 0},
    {"stime", SYS_settimeofday, "", 0, 0},
    {"stime", SYS_clock_settime, "", 0, 0},
    {"yield", SYS_sched_yield, "", 0, 0},
};

enum {
    SOLARIS_CALL_COUNT = sizeof solaris_calls / sizeof *solaris_calls
};
