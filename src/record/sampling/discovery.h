/*
 * Finds the threads, children, execs and mappings of the processes that are followed.
 *
 * Where perf_event_open covers a process, the kernel reports them all, in order with the samples.
 * Elsewhere, each id that the kernel has given out is looked up just before a round of stops, so a
 * process can be sampled from its first moment. Searches of /proc, which grow rarer as a process
 * ages, make up for what either way has missed.
 */
#pragma once

#include "record/sampling/followed.h"

struct discovery {
    struct followed *followed;
    GHashTable *left_out; /* the children that were running before an attach */
    bool needs_ids;       /* some process has had no perf events */
    bool adopts_orphans;
    pid_t own_children[2]; /* calltime's, which are none of those */
    int load_average;      /* that file, which ends with the latest id */
    pid_t latest_id;
    GArray *unseen_ids; /* given out, but not in /proc at the last look */
};

void discovery_init(struct discovery *discovery, struct followed *followed);
void discovery_clear(struct discovery *discovery);

/* Follows a process from now on. Those of its descendants that are already running are followed too
 * if `left_out` is NULL. Else it gets the ids of the children. */
void discovery_add(struct discovery *discovery, pid_t pid, bool has_perf, GArray *left_out);
/* For when calltime is a subreaper: follows all its children but these two, and reaps them. */
void discovery_adopt_orphans(struct discovery *discovery, pid_t program, pid_t helper);

void discovery_take_event(struct discovery *discovery, const struct sample_event *event);
/* The thread that a sample came from, with its process's mappings up to date as far as may be. */
struct followed_thread *discovery_take_sample(struct discovery *discovery,
                                              const struct sample *sample, bool from_stops);
void discovery_look_up_new_ids(struct discovery *discovery);
/* After a drain: drops what the poll before it found gone, and makes the searches that are due. */
void discovery_update(struct discovery *discovery);
