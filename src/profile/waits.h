/*
 * A profile's time off the processor, by the program's own function, reason, object and holder.
 *
 * The table `waits` explains some of each context's wall time less its CPU time. What it leaves is
 * time for which the thread was ready to run, so these rows add up to all of that difference.
 */
#pragma once

#include "profile/profile.h"

#define WAITS_OTHER_OBJECTS "<other objects>"
/* The object of the time in a run that has no table of waits. */
#define WAITS_NOT_RECORDED "<not recorded>"

/* The `deadlock_tid` of a wait for a lock in a process all of whose threads wait for each other,
 * where the owners of the locks are not known. */
enum {
    WAITS_NO_THREAD = 0
};

enum wait_reason {
    REASON_LOCK,
    REASON_IO,
    REASON_SLEEP,
    REASON_CHILD,
    REASON_IDLE,
    REASON_FAULT,
    REASON_CPU,
    REASON_OTHER,
    REASONS
};

const char *wait_reason_name(enum wait_reason reason);

struct waits_row {
    uint32_t function; /* the waiter */
    const char *name, *module;
    const char *reason, *object, *holder;
    const char *syscall, *holder_activity; /* those of the longest part */
    int64_t wait_ns;
    int64_t waits; /* unknown for time that no record explains */
    int64_t bytes;
    int64_t p50_ns, p99_ns, max_ns; /* or unknown */
    struct profile_histogram times;
    int64_t longest_part_ns;
};

#define waits_row_at(rows, i) (&g_array_index(rows, struct waits_row, i))

void waits_add_part(struct waits_row *row, int64_t ns, const char *syscall,
                    const char *holder_activity);
/* Compares two struct waits_row. */
int waits_longest_first(const void *a, const void *b);

/* struct waits_row, longest first. `threads` and `functions` have a flag for each that counts, or
 * are NULL for all. A wait counts for every function that it is under. */
GArray *waits_rows(const struct profile *profile, const bool *threads, const bool *functions);

/* Calls `visit` for each of the table's rows, and for one that stands for what those leave of each
 * context. */
void waits_each(const struct profile *profile,
                void (*visit)(void *self, const struct profile_wait *wait), void *self);

/* Whether any of the runs has recorded its waits. */
bool waits_are_recorded(const struct profile *profile);

static inline bool waits_is_idle(const char *reason)
{
    return g_str_equal(reason, wait_reason_name(REASON_IDLE));
}

static inline int64_t waits_off_cpu_ns(const struct profile_context *context)
{
    return MAX(context->wall_ns - context->user_ns - context->sys_ns, 0);
}

/* As ownership_of_functions, but without the C and Rust libraries' code in the program's module. */
bool *waits_own_functions(const struct profile *profile);
/* The nearest own function at or above a context. With none, the nearest outside the C library. */
uint32_t waits_find_waiter(const struct profile *profile, const bool *own, uint32_t context);

/* The cycles of threads that were deadlocked at the end. Each is an array of struct profile_wait
 * pointers, in which a thread waits for the next; or of all those of one process that have
 * WAITS_NO_THREAD. */
GPtrArray *waits_deadlocks(const struct profile *profile);
