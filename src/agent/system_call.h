/*
 * system_call(number, ...) makes a system call without libc, and returns -errno. In the agent, a
 * call that the program's seccomp filters forbid is not made, and gives -EPERM.
 */
#pragma once

#include "arch/guest.h"

#if __STDC_HOSTED__
/* D's virtual machine also runs in the command, where no filter of the program's applies. */
#define system_call_checked guest_system_call
#else
long system_call_checked(long number, long a, long b, long c, long d, long e, long f);
#endif

#define system_call_padded(number, a, b, c, d, e, f, ...)                                          \
    system_call_checked(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define system_call(...) system_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
