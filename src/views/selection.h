/* Chooses functions, modules and threads by pattern. The caller frees each array of flags. */
#pragma once

#include "profile/profile.h"

/*
 * Marks the functions that a pattern names, and returns whether there are any. A pattern is a glob
 * on the name, with or without its parameters, or the name as any view shows it. If that finds
 * nothing, it may also be the name without its outer scopes.
 */
bool selection_mark_functions(const struct profile *profile, const char *pattern, bool *marks);
/* An error that says that a pattern matches no function, and suggests a name. */
GError *selection_failure(const struct profile *profile, const char *pattern);
/*
 * Takes over the errors of the patterns that matched nothing. They are printed as warnings, but
 * unless another pattern `found` something, the last becomes `error`. Returns `found`.
 */
bool selection_settle(GPtrArray *failures, bool found, GError **error);

/* For each function, whether a pattern names it. It is an error if none names any. */
bool *selection_of_functions(const struct profile *profile, char *const *patterns, GError **error);

/*
 * For each function, whether it is in a module that one of the globs matches, or with `mine`
 * whether it is the program's own. `globs` may be NULL. It is an error if no function is chosen.
 */
bool *selection_of_modules(const struct profile *profile, char *const *globs, bool mine,
                           GError **error);

/* For each thread, whether it and its process match an id or a glob on the name, or NULL for any.
 */
bool *selection_of_threads(const struct profile *profile, const char *process, const char *thread,
                           GError **error);
