/*
 * The constants of Linux that differ between processors. Each processor's folder has an abi.h that
 * defines these:
 *
 *   ARCH_NAME            the processor's name in messages
 *   ARCH_ELF_MACHINE     its number in an ELF header
 *   ARCH_FEATURES_FIELD  the line of /proc/PID/status that says whether a shadow stack is in use
 *
 * It also lists the system calls that only some processors have. A list may be empty, and each of
 * its entries ends with a comma.
 *
 *   ARCH_FORK_CALLS      make a process, as clone does with no flag
 *   ARCH_VFORK_CALLS     make one that borrows its parent's memory
 *   ARCH_WAITING_CALLS   wait for the outside world, as ppoll does
 *   ARCH_THREAD_CALLS    set up a thread's special registers, or its shadow stack
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include CALLTIME_ABI_HEADER

static inline bool syscall_is_listed(uint64_t number, const uint64_t *list)
{
    while (*list != UINT64_MAX && *list != number)
        list++;
    return *list != UINT64_MAX;
}

/* Whether a number is in a list such as those above. */
#define SYSCALL_IS_IN(number, ...)                                                                 \
    syscall_is_listed(number, (const uint64_t[]){__VA_ARGS__ UINT64_MAX})
