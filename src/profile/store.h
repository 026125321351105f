/* A profile on disk: one SQLite file, described in docs/file-format.md. */
#pragma once

#include "profile/profile.h"

/* Whether profile_save could write there, without touching a file that is there already. */
bool profile_check_writable(const char *path, GError **error);
/* Replaces `path` atomically, or leaves it as it was. */
bool profile_save(const struct profile *profile, const char *path, GError **error);

enum profile_part {
    PROFILE_TIMES = 0,    /* always loaded */
    PROFILE_LISTINGS = 1, /* instructions, code and source */
};

struct profile *profile_load(const char *path, enum profile_part parts, GError **error);

/* Whether each count and time can be added up over the profile, and again over two such profiles.
 */
bool profile_check_sums(const struct profile *profile, GError **error);
