/* When a recording starts to measure, takes interim profiles and stops. */
#pragma once

#include "record/collect/collection.h"

struct schedule {
    uint64_t last_interval_ns, last_usage_ns;
    struct profile *final_profile; /* taken when --duration ran out */
};

/* Does what is due under --delay, --duration and --interval. Returns the profile of an interval
 * that has just ended, for the caller to deliver and free, or NULL. It needs the run's lock. */
struct profile *schedule_poll(struct schedule *schedule, struct collection *collection);
