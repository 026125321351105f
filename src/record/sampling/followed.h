/*
 * The processes and threads that are being sampled. With no agent in the program, they are found
 * through /proc: new ones whenever the kernel has given out an id, and an exec by a process's
 * change of identity.
 */
#pragma once

#include "process/scheduling.h"
#include "record/sampling/account.h"
#include "sample/source.h"
#include "stacks/stacks.h"

/* One program in one process. An exec replaces it, with all its threads. */
struct followed_process {
    pid_t pid, parent;
    uint64_t identity;
    char *name, *command;
    struct stacks_program *program;
    GPtrArray *threads;
    uint32_t row; /* in the tree, or PROFILE_NONE until it has a sample */
    bool is_stopped_for_samples;
    bool has_run; /* since it was last searched for new threads and children */
    uint64_t born_ns, next_refresh_ns;
};

struct followed_thread {
    struct followed_process *process;
    struct scheduling scheduling;
    char *name;
    uint32_t row;        /* or PROFILE_NONE */
    uint32_t blocked_in; /* the context in which it last blocked, or PROFILE_NONE */
    bool has_moved;      /* it has run since then */
    uint64_t retry_ns;   /* when to walk that stack once more, or 0 */
    uint64_t polled_ns, born_ns, next_refresh_ns;
    struct account account;
};

struct followed {
    struct stacks *stacks;
    struct tree *tree;
    struct sample_source *stops; /* opened when it is first needed */
    struct sample_options options;
    bool has_perf, native;
    pid_t first_pid;
    GHashTable *processes, *threads; /* by id */
    GHashTable *left_out;            /* the children that were running before an attach */
    GHashTable *notes;               /* a set of sentences */
    int load_average;                /* that file, which ends with the latest id */
    long latest_id;
    unsigned searches_due;
};

/* The caller has filled in the fields up to `native`. */
void followed_init(struct followed *followed);
void followed_clear(struct followed *followed);

/* Follows a process, and with `children` those of its descendants that are already running. */
void followed_add(struct followed *followed, pid_t pid, bool children);
/* The thread that a sample came from. It is followed from now on, if it was not. */
struct followed_thread *followed_thread(struct followed *followed, const struct sample *sample);
uint32_t followed_row(struct followed *followed, struct followed_thread *thread);

/* Drops what was found gone before the last drain of samples, and finds what is new. */
void followed_update(struct followed *followed);
/* Follows nothing any more, and brings the tree up to date. */
void followed_drop_all(struct followed *followed);
/* Brings the tree up to date. */
void followed_settle(struct followed *followed);
