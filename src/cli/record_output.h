/* Where a recording is saved: never over a file of the program's, and somewhere if at all possible.
 */
#pragma once

#include "profile/profile.h"

/*
 * Refuses an output that is a file of the program's: an executable, a file that `command` names, or
 * a standard stream, or one that the run's `profile` shows it to have loaded. `command` and
 * `profile` may be NULL. An earlier profile is never refused.
 */
bool record_output_check(const char *path, char *const *command, const struct profile *profile,
                         GError **error);

/* Refuses an output that is a D script which is being run. `script` may be NULL. */
bool record_output_check_script(const char *path, const char *script, GError **error);

/*
 * Saves a profile under a new name, in `folder` or else in the temporary one. Returns its path, to
 * be freed, or NULL.
 */
char *record_output_save_elsewhere(const struct profile *profile, const char *folder);