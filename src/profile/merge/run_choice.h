/*
 * Decides which of the profiles to be merged supplies each run. A run can be in several of them: in
 * each snapshot that --interval saved, and in any earlier merge. It must count once, as it was last
 * seen.
 */
#pragma once

#include "profile/profile.h"

typedef struct run_choice run_choice_t;

struct run_choice *run_choice_new(void);
/* Notes the runs of the next profile. The profiles are numbered from 0, in this order. */
void run_choice_add(struct run_choice *choice, const struct profile *profile);
/* Is called once, after the last profile. Returns how many repeats of runs are left out. */
guint run_choice_decide(struct run_choice *choice);
/* Whether a profile supplies any run. */
bool run_choice_needs(const struct run_choice *choice, guint number);
/*
 * Takes out of a profile the runs that it does not supply. It fails if the profile has other runs
 * than it had when it was added.
 */
bool run_choice_apply(const struct run_choice *choice, guint number, struct profile *profile);
void run_choice_free(struct run_choice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(run_choice_t, run_choice_free)
