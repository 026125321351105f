/* Measures the calls that looks have followed to their ends, and keeps each function's slowest. */
#pragma once

#include "estimate/thread_data.h"
#include "sample/lookout.h"

struct open_call {
    uint32_t node;
    enum timing timing; /* found out at the second look */
    uint32_t count;
    struct look before, first;
    bool first_span_is_long;
    GHashTable *parts; /* but for those of the open calls above it; NULL until the second look */
    GHashTable *waits; /* likewise, and NULL if there are none */
};

struct ended_calls *ended_calls_new(const struct lookout *lookout);
void ended_calls_free(struct ended_calls *calls);
/* For a call that was open at the lookout's last look, and is not at the one `after`. */
void ended_calls_add(struct ended_calls *calls, const struct open_call *open,
                     const struct look *after);
/* Completes the calls whose last spans have ended by now. */
void ended_calls_settle(struct ended_calls *calls, const struct look *now);
/* Adds to a snapshot's histograms and slow calls. */
void ended_calls_read(const struct ended_calls *calls, struct thread_snapshot *snapshot);
