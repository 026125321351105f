/* The owners of the GNU C library's locks, which are also C++'s. */
#pragma once

#include <sys/types.h>

#include "segment/waits.h"

/* The thread that owns the lock that a futex wait is for, by the id that the program has for it. It
 * is 0, or a number that is unlikely to be a thread's id, if the futex is anything else. */
pid_t glibc_locks_owner(pid_t waiter, const struct open_wait *open);
