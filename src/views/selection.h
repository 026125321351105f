/* Chooses functions and threads by pattern. The caller frees each result. */
#pragma once

#include "profile/profile.h"

/* Whether a glob matches a function's name, with or without its parameter list. */
bool selection_matches(const char *glob, const char *name);
/* Says that a glob matches nothing, and suggests a name. */
void selection_fail(const struct profile *profile, const char *glob, GError **error);

/* For each function, whether one of the globs matches it. A glob that matches nothing is an error.
 */
bool *selection_of_functions(const struct profile *profile, char *const *globs, GError **error);

/* For each thread, whether it and its process match an id or a glob on the name. NULL matches all.
 */
bool *selection_of_threads(const struct profile *profile, const char *process, const char *thread,
                           GError **error);
