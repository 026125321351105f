/* Inclusive time counts a recursion once, so it is summed over a row's outermost contexts only. */
#pragma once

#include "profile/profile.h"

/*
 * Returns for each context whether no context above it is in the same row. `rows` has each
 * context's, which is below `row_count`, or is PROFILE_NONE for one that does not count. Without
 * it, a context's row is its function.
 */
bool *outermost_find(const struct profile *profile, const uint32_t *rows, uint32_t row_count);
