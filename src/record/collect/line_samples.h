/*
 * Samples of source lines, and how they become times.
 *
 * Samples hold calltime's own cost, and a row's CPU time does not. So they only share out each
 * row's time among the lines that they found. A built-in function has no lines, so its time goes to
 * the lines that called it.
 */
#pragma once

#include "estimate/thread_data.h"

struct line_samples {
    uint64_t node;       /* the innermost call, until the thread is harvested; or 0 */
    uint32_t function;   /* that call's, in the catalog; or PROFILE_NONE */
    uint32_t first_line; /* of the code that the interpreter was in, or 0 */
    const char *source;  /* the catalog's copy, so that equal ones are one pointer */
    uint32_t line;
    uint32_t count;
};

GHashTable *line_samples_new(void);
void line_samples_add(GHashTable *set, struct line_samples samples);
/* Adds one set to another, finding the function of each node in the snapshot if there is one. */
void line_samples_add_all(GHashTable *set, GHashTable *from,
                          const struct thread_snapshot *snapshot);
/* Fills in a profile's lines. `indexes` has the profile's index + 1 for each function of the
 * catalog, or 0. */
void line_samples_share_out(GHashTable *set, const GArray *indexes, struct profile *profile);
