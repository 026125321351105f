#include "estimate/system_time.h"

/* No system call takes less than this, of which a few instructions are the wrapper's. */
enum {
    WRAPPER_NS = 20
};

static bool is_in_wrapper(const struct estimator *e, uint32_t i)
{
    return id_of(e, i) & FUNCTION_WRAPS_SYSCALL && !untimed_events(node_at(e, i));
}

/* How likely a node outside any wrapper is to have system time, for each nanosecond of its own. */
static double likelihood(const struct estimator *e, uint32_t i, double fault_ns)
{
    const struct group *group = groups_of(&e->groups, i);
    if ((id_of(e, i) & (FUNCTION_MAY_BLOCK | FUNCTION_DEFINED)) == FUNCTION_MAY_BLOCK &&
        !untimed_events(node_at(e, i)))
        return 1;
    return group->faults ? MIN(share(group->faults * fault_ns, group->cpu_ns), 1) : 0;
}

/* Returns the system time that is left for the other nodes. */
static double split_wrappers(struct estimator *e)
{
    double left = (double)e->snapshot->sys_ns;
    for (uint32_t i = 0; i < e->count; i++) {
        struct snapshot_node *node = node_at(e, i);
        if (!is_in_wrapper(e, i))
            continue;
        node->sys_share = (float)MAX(1 - share((double)node->calls * WRAPPER_NS, node->cpu_ns), 0);
        left -= node->sys_share * node->cpu_ns;
    }
    return MAX(left, 0);
}

void system_time_split(struct estimator *e)
{
    double left = split_wrappers(e), faults = 0, weights = 0;
    for (uint32_t i = 0; i < e->groups.count; i++)
        faults += e->groups.all[i].faults;
    double fault_ns = share(left, faults);
    for (uint32_t i = 0; i < e->count; i++)
        weights += is_in_wrapper(e, i) ? 0 : likelihood(e, i, fault_ns) * node_at(e, i)->cpu_ns;

    double factor = share(left, weights), guess_ns = GUESS_SAMPLES * e->sample_ns;
    for (uint32_t i = 0; i < e->count; i++) {
        if (is_in_wrapper(e, i))
            continue;
        struct snapshot_node *node = node_at(e, i);
        struct code_samples samples = samples_of(e, i);
        double sys_share = node->cpu_ns > 0 ? MIN(factor * likelihood(e, i, fault_ns), 1) : 0;
        if (e->snapshot->samples_kernel && samples.ns)
            sys_share = ((double)samples.kernel_ns + guess_ns * sys_share) /
                        ((double)samples.ns + guess_ns);
        node->sys_share = (float)sys_share;
    }
}
