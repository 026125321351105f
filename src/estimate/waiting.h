/* Takes out the time for which a thread waited only because of calltime. */
#pragma once

#include "estimate/groups.h"

/* Polls see only the counted caller of code that is not counted. Its time off the processor that is
 * in no recorded wait is preemption or page faults, and is shared with that code by CPU time. */
void waiting_share_with_uncounted(struct thread_snapshot *snapshot);

/* From a thread whose costs are known: its waits for a processor in hooks. Returns their time. */
double waiting_remove_preemption(struct thread_snapshot *snapshot, const struct groups *groups);

/* One thread's life on the recording's clock, and how much of it is in the profile. */
struct lifetime {
    uint64_t start_ns, end_ns;
    double reported_ns;
    double stretch; /* what waiting for a processor adds to each nanosecond on one */
    bool has_ended; /* by itself, and not with its process or the recording */
};

/* From a profile of one run: the waits for threads and children that calltime had slowed.
 * `lifetimes` has one for each thread; that of a shared row is empty. The starts of the profile's
 * slow calls count from `origin_ns`. */
void waiting_remove_delays(struct profile *profile, const struct lifetime *lifetimes,
                           uint64_t origin_ns);
