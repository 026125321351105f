/*
 * A checked, private copy of what one thread has measured. It is plain data: the estimator reads
 * its counts, spans and samples, and fills in its times.
 */
#pragma once

#include "profile/profile.h"
#include "segment/segment.h"

/* The time for which the sampler found a node to be current. */
struct node_samples {
    uint64_t progress_ns;                  /* the thread had made calls since the sample before */
    uint64_t no_progress_ns;               /* it had not, so it may have been off the processor */
    uint64_t hook_ns, no_progress_hook_ns; /* the same, inside a hook */
    uint32_t count;
    uint64_t user_us, sys_us; /* from ticks */
};

/* A thread's CPU clock, as read from outside its process. */
struct cpu_reading {
    uint64_t at_ns, cpu_ns;
    bool running;
};

/* A parent precedes its children. The first node is the thread's root. */
struct snapshot_node {
    uint64_t address;
    uint32_t parent, anchor; /* indexes; PROFILE_NONE for the root's parent */
    uint32_t entry;          /* index in the snapshot's functions; PROFILE_NONE for the root */
    uint32_t flags;          /* enum node_flag */
    uint64_t calls, timed_calls, resumes, wall_ns, off_cpu_ns;
    struct node_samples samples;

    /* Filled by estimate_times: exclusive, without calltime's cost. */
    double cpu_ns, blocked_ns, sys_share;
    uint32_t context; /* in the results */
};

struct snapshot_function {
    uint32_t function; /* catalog index */
    uint32_t id;       /* the agent's number */
    struct call_costs agent_costs, runtime_costs;
    struct profile_histogram inclusive, exclusive;
    uint64_t outermost_ns, partial_calls, first_call_ns;
    bool
        wraps_syscall; /* it is short and holds a system call, so its time is mostly the kernel's */
    int64_t median_ns; /* exclusive; set by estimate_times */
    bool estimated;    /* set by estimate_times */
};

typedef struct thread_snapshot {
    GArray *nodes, *functions;
    GHashTable *nodes_by_address; /* -> index + 1 */
    GHashTable *functions_by_id;  /* likewise */
    uint64_t own_work_ns;
} thread_snapshot_t;

#define snapshot_node_at(t, i)     (&g_array_index((t)->nodes, struct snapshot_node, i))
#define snapshot_function_at(t, i) (&g_array_index((t)->functions, struct snapshot_function, i))

struct thread_snapshot *thread_snapshot_new(void);
void thread_snapshot_free(struct thread_snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(thread_snapshot_t, thread_snapshot_free)

/* The node at an address in the program, or NULL. */
struct snapshot_node *snapshot_find(const struct thread_snapshot *snapshot, uint64_t address);
