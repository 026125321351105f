/*
 * What the estimator's steps share; estimate.c has the design. A compiler's thread has a hundred
 * thousand nodes, and each step's time goes on fetching them from memory. So a cell is small, and
 * sums are kept for each group and not for each node.
 */
#pragma once

#include "estimate/groups.h"

enum {
    /* The guess from call counts weighs as much as this many polls, and the guess from both as much
     * as this many samples. A count of n is uncertain by its square root, so each says that a guess
     * is good to within about a half. */
    GUESS_POLLS = 4,
    GUESS_SAMPLES = 4
};

/* Where a calibrated cost is as large as the time that it is taken from, the difference means
 * nothing. The guess is then this part of the time, and samples correct it. */
#define MIN_OWN_SHARE 0.1

/* A time counts as measured while the cost that was taken out of it is less than this part. The
 * calibration is good to about a half, so the time is then within 10%. */
#define MAX_MEASURED_COST 0.2

/* One node's. These only weigh nodes against each other, so single precision is enough. */
struct cell {
    float hook_cost;   /* calibrated, of the agent's work, which polls see as such */
    float side_cost;   /* calibrated, of stubs and of a runtime's events, which they do not */
    float unseen_cost; /* the part of that which samples do not see either */
    float guess;       /* from call counts alone */
    float polled_ns, hook_ns;
    uint32_t column;
    bool is_fixed; /* its time is measured, and takes no part in the fitting */
};

/* One function's. */
struct column {
    uint32_t id; /* the agent's number */
    struct code_samples samples;
};

/* Sums over one group. */
struct row {
    double guesses, running_polled_ns, costs;
    double overhead;
};

struct estimator {
    struct thread_snapshot *snapshot;
    uint32_t count; /* of nodes */
    struct groups groups;
    struct cell *cells;
    struct row *rows;
    struct column *columns;      /* by entry, and then the root's */
    struct code_samples samples; /* all of them, with the agent's among the stubs' */
    double sample_ns;            /* the mean CPU time that one stands for */
    bool has_sampled_costs;
};

static inline struct snapshot_node *node_at(const struct estimator *e, uint32_t i)
{
    return snapshot_node_at(e->snapshot, i);
}

static inline struct row *row_of(const struct estimator *e, uint32_t i)
{
    return &e->rows[e->groups.of_node[i]];
}

static inline struct code_samples samples_of(const struct estimator *e, uint32_t i)
{
    return e->columns[e->cells[i].column].samples;
}

/* The agent's number for a node's function, or 0. */
static inline uint32_t id_of(const struct estimator *e, uint32_t i)
{
    return i ? e->columns[node_at(e, i)->entry].id : 0;
}

static inline double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static inline double untimed_events(const struct snapshot_node *node)
{
    return node->flags & NODE_UNTIMED
               ? (double)(node->calls + node->details->resumes - node->timed_calls)
               : 0;
}
