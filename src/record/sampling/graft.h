/* Puts sampled processes into the profile of their run, which may have counted ones already. */
#pragma once

#include "profile/profile.h"

/* `samples` has processes, threads, modules, functions, contexts, instructions and waits. A module
 * or a function that both profiles have is kept once. */
void graft_samples(struct profile *profile, const struct profile *samples);
