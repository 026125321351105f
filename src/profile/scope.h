/*
 * Narrows a profile to some of its code, for --module and --mine. The functions to keep come from
 * ownership_of_functions (profile/ownership.h) or selection_of_modules (views/selection.h).
 */
#pragma once

#include "profile/profile.h"

#define SCOPE_OTHER_CODE "<other code>"

/*
 * A profile in which only the functions that `kept` marks have run. The time of any other goes to
 * its nearest caller that is kept, or to a row SCOPE_OTHER_CODE if it has none, so the total time
 * stays the same. Its calls and instructions are left out.
 *
 * Runs, threads, modules and functions keep their indexes; that row may be a new function, at the
 * end. The result has no listings, and it borrows strings from `profile`, so it is freed first.
 */
struct profile *scope_narrow(const struct profile *profile, const bool *kept);

/* A profile in which each thread's contexts and waits belong to the thread that `heads` gives for
 * it. It has no instructions, lines or slow calls, and borrows the other's strings. */
struct profile *scope_join_threads(const struct profile *profile, const uint32_t *heads);
