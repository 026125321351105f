/* Leaves out of a profile the source that is not part of a function that ran. */
#pragma once

#include "profile/profile.h"

/*
 * Cuts source text, and the remarks that quote it, down to those functions. `chosen` says for each
 * of the listings' files whether to cut it, and NULL chooses them all.
 */
void listings_excerpts_cut(struct profile *profile, const bool *chosen);
