/*
 * Adds profiles up. Runs, processes, threads and call trees are kept side by side, so every number
 * keeps its origin. Modules and functions that are the same code become one.
 */
#pragma once

#include "profile/profile.h"

typedef struct merge merge_t;

struct merge *merge_new(void);
/* `profile` must have been loaded with its listings. */
bool merge_add(struct merge *merge, const struct profile *profile, GError **error);
/* The sum, which belongs to the merge. Nothing may be added afterwards. */
const struct profile *merge_finish(struct merge *merge);
void merge_free(struct merge *merge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(merge_t, merge_free)
