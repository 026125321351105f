/* Chooses functions and threads by pattern. The caller frees each result. */
#pragma once

#include "profile/profile.h"

/*
 * For each function, whether one of the globs matches its name, with or without its parameter list.
 * A glob that matches nothing is an error.
 */
bool *selection_of_functions(const struct profile *profile, char *const *globs, GError **error);

/* For each thread, whether it and its process match an id or a glob on the name. NULL matches all.
 */
bool *selection_of_threads(const struct profile *profile, const char *process, const char *thread,
                           GError **error);
