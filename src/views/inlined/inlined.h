/* Makes inlined functions rows and frames of their own, for --inline. */
#pragma once

#include "profile/profile.h"

/*
 * A profile in which each inlined function has contexts of its own. The total time stays the same.
 *
 * `profile` needs its listings. Its items keep their indexes, but for contexts and instructions,
 * and new functions are at the end. The result has no listings, and it borrows strings from
 * `profile`, so it is freed first.
 */
struct profile *inlined_expand(const struct profile *profile);

/* The part of the CPU time that samples found in inlined code. It is cheap to work out. */
double inlined_share(const struct profile *profile);

/* Marks the functions of `profile` that hold a copy of an inlined function that a pattern names.
 * Returns whether there are any. */
bool inlined_mark_hosts(const struct profile *profile, const char *pattern, bool *marks);
