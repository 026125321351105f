/* How a command reads profiles, and opens the file that it makes from them. */
#pragma once

#include "profile/output_file.h"
#include "profile/shortfalls.h"
#include "profile/store.h"

/* Loads a profile, and warns as below. */
struct profile *profile_files_load(const char *path, enum profile_part parts, GError **error);
/* Says on standard error if a profile lost calls or is of a run that crashed. `path` may be NULL.
 */
void profile_files_warn(const struct profile *profile, const char *path, enum shortfall kinds);

/* In these, `argv` names the profiles that are read. If it is empty, the default one is. */

/* Refuses an output that is one of the profiles. */
bool profile_files_check_output(const char *output, int argc, char **argv, GError **error);
/* Opens an output that is no more readable than any of them. NULL and "-" are standard output. */
struct output_file *profile_files_open_output(const char *output, int argc, char **argv,
                                              GError **error);
