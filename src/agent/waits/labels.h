/* The labels of segment/waits.h. Equal ones are kept once, and their number is bounded. */
#pragma once

#include "agent/agent.h"

/* Returns the label, which is cut to LABEL_MAX_BYTES; or 0 if memory is exhausted. `wait_ns` is how
 * much it has to explain: the last of the room is kept for long waits. */
uint32_t labels_get(enum label_type type, const void *bytes, size_t size, uint64_t wait_ns);
/* LABEL_MAX_BYTES to put a label together in, or NULL. These hooks run on the program's stack,
 * which may have little room. */
void *labels_draft(struct thread *thread);
/* The table whose offset is kept in `*place`, which the first caller makes; or NULL. */
void *labels_shared_table(uint32_t *place, size_t size);

static inline const struct label_record *labels_at(uint32_t label)
{
    return agent_at(label);
}

/* Whether a table that holds `count` of at most `limit` items has room for one more. Each quarter
 * past the first takes only waits that are ten times as long as those of the one before. */
static inline bool labels_has_room(uint32_t count, uint32_t limit, uint64_t wait_ns)
{
    static const uint64_t shortest_ns[] = {0, 100000, 1000000, 10000000};
    return count < limit && wait_ns >= shortest_ns[count / (limit / 4)];
}
