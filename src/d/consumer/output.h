/* Turns records into dtrace's output, and does the actions that are the command's to do. */
#pragma once

#include <stdio.h>

#include "d/consumer/aggregate.h"
#include "d/providers/probes.h"

struct d_output {
    struct d_program *program; /* setopt() changes its options */
    const struct d_probes *probes;
    struct d_aggregates *aggregates;
    struct recording *recording; /* names addresses; NULL while there is no target */
    /* Called before an action on an aggregation, to merge the updates up to an epoch. */
    void (*merge)(void *self, uint64_t epoch);
    void *self;

    FILE *file, *reopened; /* the second, while freopen() is in effect */
    GString *text;         /* not yet written */
    GHashTable *flows;     /* by thread */
    bool is_terminal, has_heading;
    int write_error;
};

static inline struct d_origin d_output_origin(const struct d_output *output,
                                              const struct d_exec *exec)
{
    return (struct d_origin){output->recording, exec, exec->pid};
}

void d_output_init(struct d_output *output);
/* Prints the aggregations that are left. Returns false if any output could not be written. */
bool d_output_finish(struct d_output *output, const struct d_exec *exec, GError **error);
void d_output_clear(struct d_output *output);
void d_output_flush(struct d_output *output);

/*
 * `record` is a private copy. `continues` says that the next record is of the same firing. Returns
 * false if it is damaged.
 */
bool d_output_record(struct d_output *output, struct d_exec *exec,
                     const struct script_record *record, bool continues);
