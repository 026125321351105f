/* A thread of the program that can be made to run system calls: held by ptrace, or in a request. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

struct remote {
    pid_t tid;
    int memory; /* see procfs_open_memory */
    /* `words` is the number, then six arguments. Returns -errno on failure. */
    int64_t (*run_syscall)(struct remote *remote, const uint64_t words[7]);
    /* Under ptrace: the filters that its calls must pass, or NULL. A forbidden one gives -EPERM. */
    const struct sandbox *sandbox;
};

#define remote_syscall(remote, ...) (remote)->run_syscall(remote, (const uint64_t[7]){__VA_ARGS__})
