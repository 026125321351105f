/*
 * The consumer is the command's side of a running script. It empties the workspaces of every exec:
 * records go to the output, and partial aggregates are merged into the aggregations.
 *
 * Records are read at every poll. A table of partial aggregates is merged only when it fills up or
 * an action needs the totals, so a script that only aggregates costs the command almost nothing.
 */
#pragma once

#include "d/consumer/output.h"

struct d_consumer {
    struct d_output output;
    GPtrArray *execs; /* struct d_exec, which it owns */
    /* The program has ended or been told to stop: a workspace that stays locked is read anyway.
     */
    bool is_final;

    struct d_exec *firing;   /* the exec whose firing in the command is being read, or NULL */
    uint64_t command_cursor; /* how far its table is merged, in words */
    bool has_merged;         /* for the firing whose records are being read */
    uint64_t drops[DROP_KINDS], damaged;
    uint64_t record[SCRIPT_RECORD_WORDS], partial[SCRIPT_PARTIAL_WORDS + SCRIPT_KEY_WORDS];
};

struct d_consumer *d_consumer_new(struct d_program *program, const struct d_probes *probes,
                                  FILE *file);
void d_consumer_free(struct d_consumer *consumer);

/* Reads the records that are there, and the tables of partial aggregates that are filling up. */
void d_consumer_poll(struct d_consumer *consumer);
void d_consumer_merge_all(struct d_consumer *consumer);
/* Fires one of the command's own sites, and reads what that gives. */
void d_consumer_fire(struct d_consumer *consumer, struct d_exec *exec, uint32_t site);
/* The second half of that: takes in all that the firing has left in its workspace. */
void d_consumer_finish_firing(struct d_consumer *consumer, struct d_exec *exec);
/* Reports what has been lost since the last call. */
void d_consumer_report_drops(struct d_consumer *consumer);
