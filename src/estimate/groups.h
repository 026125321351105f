/*
 * A span holds a timed call together with the untimed calls below it. So nodes that are joined by
 * untimed calls form a *group*, whose time is measured only as a whole. A node whose calls and
 * callees were all timed is a group by itself.
 */
#pragma once

#include "estimate/thread_data.h"

struct group {
    uint32_t size; /* in nodes */
    double cpu_ns, off_cpu_ns, faults;
    double polled_ns, polls;
    double preempted_ns;
};

struct groups {
    uint32_t *of_node;
    struct group *all; /* in the order of their first nodes */
    uint32_t count;
};

void groups_find(struct groups *groups, const struct thread_snapshot *snapshot);
void groups_clear(struct groups *groups);

static inline struct group *groups_of(const struct groups *groups, uint32_t node)
{
    return &groups->all[groups->of_node[node]];
}
