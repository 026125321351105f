/*
 * A checked, private copy of what one thread has measured. It is plain data: the estimator reads
 * its counts, spans and samples, and fills in its times.
 */
#pragma once

#include "profile/pair_index.h"
#include "profile/profile.h"
#include "segment/segment.h"

/* The time for which polls found a node's frame on top. */
struct node_polls {
    uint64_t ns;
    uint64_t no_progress_ns; /* the part with no call since the poll before: it may have waited */
    uint64_t hook_ns;        /* the part with the agent at work */
    uint64_t
        stalled_hook_ns; /* the part of that with no progress, as when it was preempted there */
    uint32_t count;
    /* Of an interpreter: the CPU time of the samples that came near these polls, and of those in
     * the code of its events. See sample/trail.h. */
    uint64_t sampled_ns, sampled_cost_ns;
    uint64_t slowdown_ns; /* what calltime has added to the others: see estimate/slowdown.h */
    uint32_t samples;
};

/* The CPU time for which samples found the instruction pointer in some code. */
struct code_samples {
    uint64_t ns;
    uint64_t kernel_ns; /* the part in the kernel, on behalf of that code */
    uint64_t stub_ns;   /* in the stubs that calltime added to it; no part of `ns` */
};

/* A thread's CPU clock, as read from outside its process. */
struct cpu_reading {
    uint64_t at_ns, cpu_ns;
    bool running;
};

/* Beside enum node_flag: the node is of code without hooks, and only samples have found it. */
enum {
    NODE_UNCOUNTED = 256
};

/* What few nodes have. It is kept apart, since every step of the estimator reads all the nodes. */
struct node_details {
    uint64_t resumes, off_cpu_ns, preempted_ns, faults, suspended_ns;
    uint64_t waited_ns; /* time off the processor that is known to be this node's own */
    struct node_polls polls;
};

/* All zero. */
extern const struct node_details snapshot_no_details;

/* A parent precedes its children. The first node is the thread's root. */
struct snapshot_node {
    uint64_t address;    /* in the program; 0 unless the node is the agent's */
    uint32_t parent;     /* an index; PROFILE_NONE for the root */
    uint32_t callees_of; /* the index of the node that polls take it for: its own, or an earlier */
    uint32_t entry;      /* index in the snapshot's functions; PROFILE_NONE for the root */
    uint32_t flags;      /* enum node_flag */
    uint64_t calls, timed_calls, wall_ns;
    const struct node_details *details; /* change them through snapshot_details_of */

    /* Filled by estimate_times: exclusive, without calltime's cost. */
    double cpu_ns, blocked_ns;
    double cost_ns; /* calltime's, for this node's own calls */
    float sys_share;
    uint32_t context; /* in the results */
};

/* The part of a node's own spans that was spent on a processor. */
static inline uint64_t snapshot_node_cpu_ns(const struct snapshot_node *node)
{
    return node->wall_ns - MIN(node->details->off_cpu_ns, node->wall_ns);
}

/* A cost as the agent states it: see COST_SHIFT. */
static inline double ns_of(uint32_t cost)
{
    return (double)cost / (1 << COST_SHIFT);
}

/* What a runtime spends on the events of one call: see struct definition_request. */
struct runtime_costs {
    uint32_t inner, outer, unseen;
};

struct snapshot_function {
    uint32_t function; /* catalog index */
    uint32_t id;       /* the agent's number; 0 for code that is not counted */
    uint32_t code;     /* the entry that its samples go to: its own, unless it is an alias */
    struct call_costs agent_costs, resume_costs;
    struct runtime_costs runtime_costs;
    struct paces paces;
    struct profile_histogram inclusive, exclusive, lifetimes;
    struct profile_histogram long_inclusive, long_exclusive; /* untimed calls that polls found */
    uint64_t outermost_ns, partial_calls, first_call_ns;
    struct code_samples samples;
    bool is_sampled_method; /* a runtime's, which has samples and stubs as native code does */

    bool estimated; /* set by estimate_times */
};

/* The time of a slow call for which polls found one node on top. */
struct call_part {
    uint64_t node; /* its address */
    uint64_t ns;
};

/* The time that a slow call has spent in waits that were alike. */
struct call_wait {
    uint64_t record; /* its address */
    uint64_t ns;
    bool is_rest; /* it also stands for waits with other objects, in the same system call */
};

/* One slow call, from the agent's clock readings or from polls. */
struct snapshot_call {
    uint64_t node; /* its address */
    uint64_t start_ns, end_ns;
    int64_t wall_ns, off_cpu_ns; /* the second may be unknown */
    int64_t stopped_ns;          /* by a collector on another thread; no part of `wall_ns` */
    bool is_timed;
    GArray *parts;      /* struct call_part, which only their proportions make true; or NULL */
    GArray *waits;      /* struct call_wait, or NULL */
    uint64_t waited_ns; /* in all waits but for a processor, whether or not they are listed */
    bool is_net;        /* set by estimate_times, if the call has had its own cost taken out */
};

/* Untimed calls were made from the one node to the other. */
struct snapshot_edge {
    uint32_t caller, callee;
};

typedef struct thread_snapshot {
    GArray *nodes, *functions, *edges;
    GArray *slow_calls; /* struct snapshot_call; a timed one may be there twice, once with parts */
    GPtrArray *details; /* those of the nodes that have any */
    struct node_map *nodes_by_address;
    struct pair_index *entries_by_id; /* by the id and 0 */
    uint32_t agent_nodes;             /* how many have an address */
    GArray *waits;                    /* see record/waits/found.h; or NULL */
    uint64_t own_work_ns;
    uint64_t sys_ns;       /* as the kernel counts it */
    uint64_t sample_count; /* of the instruction pointer, wherever that was */
    uint64_t agent_ns;     /* the CPU time of those that found it in the agent */
    bool samples_kernel;   /* those samples see page faults for what they are */
    bool counts_instructions;
    bool whole_run; /* its calls were seen from their start */
} thread_snapshot_t;

#define snapshot_node_at(t, i)     (&g_array_index((t)->nodes, struct snapshot_node, i))
#define snapshot_function_at(t, i) (&g_array_index((t)->functions, struct snapshot_function, i))

/* `base` is the address of the thread's segment in the program. */
struct thread_snapshot *thread_snapshot_new(uint64_t base);
void thread_snapshot_free(struct thread_snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(thread_snapshot_t, thread_snapshot_free)

/* One of the agent's, whose segment lies at `base` in the program. */
struct snapshot_call snapshot_call_of(const struct slow_call *call, uint64_t base);
void snapshot_call_clear(void *call);
/* An array that owns its calls' parts and waits. */
GArray *snapshot_calls_new(void);

/* Appends a copy of a node, with no details. snapshot_find finds it if it has an address. */
struct snapshot_node *snapshot_add_node(struct thread_snapshot *snapshot,
                                        const struct snapshot_node *node);
/* A node's details, for changing them. */
struct node_details *snapshot_details_of(struct thread_snapshot *snapshot,
                                         struct snapshot_node *node);
/* The index of the node at an address in the program or within a few bytes of it, or PROFILE_NONE.
 */
uint32_t snapshot_node_index(const struct thread_snapshot *snapshot, uint64_t address);
/* The node at an address in the program, or NULL. */
struct snapshot_node *snapshot_find(const struct thread_snapshot *snapshot, uint64_t address);
/* The entry of a node's function, or NULL for the root. */
static inline struct snapshot_function *snapshot_function_of(const struct thread_snapshot *snapshot,
                                                             const struct snapshot_node *node)
{
    return node->entry == PROFILE_NONE ? NULL : snapshot_function_at(snapshot, node->entry);
}
