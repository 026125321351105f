/*
 * The processes and threads that are being sampled, and what is known of each. discovery.h finds
 * them. Most processes of a build or a script are gone within milliseconds, so nothing is read
 * about one until it is needed.
 */
#pragma once

#include "process/scheduling.h"
#include "record/sampling/account.h"
#include "sample/stops.h"
#include "stacks/stacks.h"

/* One program in one process. An exec replaces it, with all its threads. */
struct followed_process {
    pid_t pid, parent;
    uint64_t identity;      /* 0 until it has been refreshed */
    char *name;             /* of its executable, or NULL if that is not known yet */
    bool awaits_executable; /* its next mapping is that file, and until then `name` is a guess */
    struct stacks_program *program;
    GPtrArray *threads;
    uint32_t row;  /* in the tree, or PROFILE_NONE until it has a sample */
    bool has_perf; /* so events tell of its threads, children, execs and mappings */
    bool is_stopped_for_samples;
    bool has_run; /* since it was last searched */
    uint64_t born_ns, next_refresh_ns;
};

struct followed_thread {
    struct followed_process *process;
    struct scheduling scheduling;
    char *name;          /* or NULL */
    uint32_t row;        /* or PROFILE_NONE */
    uint32_t blocked_in; /* the context in which it last blocked, or PROFILE_NONE */
    bool has_moved;      /* it has run since then */
    bool was_gone;       /* at the last poll, so any later drain has all its samples */
    uint64_t retry_ns;   /* when to walk that stack once more, or 0 */
    uint64_t polled_ns, born_ns, next_refresh_ns;
    struct account account;
};

struct followed {
    struct stacks *stacks;
    struct tree *tree;
    struct sample_options options;
    struct stops_callbacks callbacks; /* those for rounds */
    bool native;

    struct sample_source *stops; /* opened when it is first needed */
    pid_t first_pid;
    unsigned brief_lives;            /* counts the threads that ended within milliseconds */
    GHashTable *processes, *threads; /* by id */
    GHashTable *notes;               /* a set of sentences */
};

/* The caller has filled in the fields up to `native`. */
void followed_init(struct followed *followed);
void followed_clear(struct followed *followed);

/* These give NULL for one that is not followed. */
struct followed_process *followed_process(const struct followed *followed, pid_t pid);
struct followed_thread *followed_thread(const struct followed *followed, pid_t tid);

/* Each takes the place of any with the same id. A process starts with no thread and no mappings. */
struct followed_process *followed_add_process(struct followed *followed, pid_t pid, pid_t parent,
                                              bool has_perf);
struct followed_thread *followed_add_thread(struct followed *followed,
                                            struct followed_process *process, pid_t tid);
/* Adds the threads that /proc lists. */
void followed_add_threads(struct followed *followed, struct followed_process *process);
void followed_remove_thread(struct followed *followed, struct followed_thread *thread);
void followed_remove_process(struct followed *followed, struct followed_process *process);

/* Both return the process's record, which is a new one if /proc shows that there was an exec. The
 * second also reads its mappings. */
struct followed_process *followed_check_exec(struct followed *followed,
                                             struct followed_process *process);
struct followed_process *followed_refresh(struct followed *followed,
                                          struct followed_process *process);
/* After its mappings have changed: a runtime among them may need to be sampled by stops. */
void followed_notice_runtime(struct followed *followed, struct followed_process *process);

/* As of its last poll. */
static inline struct account_moment followed_moment(const struct followed_thread *thread)
{
    return (struct account_moment){thread->polled_ns, thread->scheduling.cpu_ns};
}

uint32_t followed_row(struct followed *followed, struct followed_thread *thread);
/* Follows nothing any more, and brings the tree up to date. */
void followed_drop_all(struct followed *followed);
/* Brings the tree up to date. */
void followed_settle(struct followed *followed);
