#include "sample/trail.h"

#include <glib.h>

enum {
    /* Samples wait some milliseconds to be drained, and polls come up to 50 in a millisecond. */
    POLLS = 1024,
    /* Of the polls on each side. Among so many with none in a hook, calls are rare. */
    NEIGHBOURS = 32
};

struct poll {
    uint64_t time_ns : 63, in_hook : 1;
    uint64_t node;
};

struct trail {
    uint64_t count;
    struct poll ring[POLLS];
};

struct trail *trail_new(void)
{
    struct trail *trail = g_new(struct trail, 1);
    trail->count = 0;
    return trail;
}

static const struct poll *poll_at(const struct trail *trail, uint64_t number)
{
    return number < trail->count && trail->count - number <= POLLS ? &trail->ring[number % POLLS]
                                                                   : NULL;
}

void trail_add(struct trail *trail, uint64_t time_ns, uint64_t node, bool in_hook)
{
    trail->ring[trail->count++ % POLLS] = (struct poll){time_ns, in_hook, node};
}

/* The number of the last poll up to a moment, or of the oldest one if all are later. */
static uint64_t find(const struct trail *trail, uint64_t time_ns)
{
    uint64_t low = trail->count - MIN(trail->count, POLLS), high = trail->count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(poll_at(trail, middle)->time_ns <= time_ns ? &low : &high) = middle;
    }
    return low;
}

uint64_t trail_node(const struct trail *trail, uint64_t time_ns)
{
    const struct poll *poll = poll_at(trail, find(trail, time_ns));
    return poll && poll->time_ns <= time_ns ? poll->node : 0;
}

uint64_t trail_node_in_hook(const struct trail *trail, uint64_t time_ns)
{
    uint64_t node = trail_node(trail, time_ns), number = find(trail, time_ns);
    for (uint64_t i = 0; node && i < 2 * NEIGHBOURS; i++) {
        const struct poll *poll = poll_at(trail, i % 2 ? number + i / 2 + 1 : number - i / 2);
        if (poll && poll->in_hook)
            return poll->node;
    }
    return node;
}
