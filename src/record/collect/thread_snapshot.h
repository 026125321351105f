/* A checked, private copy of what one thread has measured, and room for what is made of it. */
#pragma once

#include "record/recording.h"
#include "sample/sampler.h"

enum {
    TALLY_MAX_LANES = 8
};

/* A parent precedes its children. The first node is the thread's root. */
struct tally_node {
    uint64_t address;
    uint32_t parent, anchor; /* indexes; PROFILE_NONE for the root's parent */
    uint32_t entry;          /* index in the tally's functions; PROFILE_NONE for the root */
    uint32_t flags;          /* enum node_flag */
    uint64_t calls, timed_calls, resumes, wall_ns, off_cpu_ns;
    struct node_samples samples;

    /* Filled by estimate_times: exclusive, without calltime's cost. */
    double cpu_ns, blocked_ns, sys_share;
    uint32_t context; /* in the results */
};

struct tally_function {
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

typedef struct tally {
    GArray *nodes, *functions;
    GHashTable *nodes_by_address; /* -> index + 1 */
    GHashTable *functions_by_id;  /* likewise */
    uint64_t own_work_ns;
} tally_t;

#define tally_node_at(t, i)     (&g_array_index((t)->nodes, struct tally_node, i))
#define tally_function_at(t, i) (&g_array_index((t)->functions, struct tally_function, i))

enum tally_purpose {
    TALLY_FINAL,    /* open calls end at `end_ns`, and the thread's baseline is taken off */
    TALLY_BASELINE, /* open calls are left to end later */
};

/* The thread's samples must not be changing. */
struct tally *tally_read(const struct thread_record *thread, uint64_t end_ns,
                         enum tally_purpose purpose);
void tally_free(struct tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tally_t, tally_free)

/* The node at an address in the program, or NULL. */
struct tally_node *tally_find(const struct tally *tally, uint64_t address);
