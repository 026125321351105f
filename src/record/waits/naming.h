/* Names the reason, the object and the holder of a wait, in the terms of a finished profile. */
#pragma once

#include "record/waits/table.h"

typedef struct naming naming_t;

/* `functions` has, for each of the catalog's, its index in the profile + 1, or 0. */
struct naming *naming_new(struct profile *profile, const struct wait_table *table,
                          const GArray *functions);
void naming_free(struct naming *naming);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(naming_t, naming_free)

/* Fills in the row's texts, which the profile owns. Its `deadlock_tid` says whether it waits for a
 * lock in a process that is stuck. */
void naming_describe(struct naming *naming, const struct found_wait *wait,
                     struct profile_wait *row);
