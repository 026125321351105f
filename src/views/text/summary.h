/* What a run was, and what its numbers leave out. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

#define SUMMARY_DEFAULT_PATH "calltime.db"

/* What `record` prints at the end: the tables while it saves the profile, and then the rest.
 * `saved_path` is NULL if the profile could not be saved. */
void view_summary_tables(const struct profile *profile, FILE *out);
void view_summary_ending(const struct profile *profile, const char *saved_path, FILE *out);

/* The command, and the resources that it used. */
void view_summary_heading(const struct profile *profile, FILE *out);
/* calltime's own cost, what was not measured, and the notes. `path` is for hints, and may be NULL.
 */
void view_summary_caveats(const struct profile *profile, const char *path, FILE *out);
