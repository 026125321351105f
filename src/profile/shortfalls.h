/* The reasons why a profile's counts may be lower than the program's, which a reader must be told.
 */
#pragma once

#include "profile/profile.h"

enum shortfall {
    SHORTFALL_CRASH = 1, /* the program crashed or was killed, so it did only part of its work */
    SHORTFALL_LOST_CALLS = 2, /* calls of measured functions are missing from their counts */
    SHORTFALL_UNMEASURED = 4, /* a whole program, library or runtime could not be measured */
    SHORTFALL_ANY = SHORTFALL_CRASH | SHORTFALL_LOST_CALLS | SHORTFALL_UNMEASURED,
};

/*
 * A sentence for each shortfall of the given kinds, in any of the profile's runs, without repeats.
 * The array is empty for a complete profile. The sentences are not escaped for a terminal.
 */
GPtrArray *shortfalls_of(const struct profile *profile, enum shortfall kinds);
