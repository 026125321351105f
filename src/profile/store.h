/* A profile on disk: one SQLite file, described in docs/file-format.md. */
#pragma once

#include "profile/profile.h"

/* Whether profile_save could write there, without touching a file that is there already. */
bool profile_check_writable(const char *path, GError **error);
/* Replaces `path` atomically with a file that only its owner can read, or leaves it as it was. */
bool profile_save(const struct profile *profile, const char *path, GError **error);

/* profile_save in steps. After the first a thread stores what listings have no part in, so the
 * caller may add listings to the profile meanwhile, but change nothing else. */
typedef struct profile_draft profile_draft_t;
struct profile_draft *profile_draft_start(const struct profile *profile);
/* Once the functions have their source lines. This too goes on in the background. */
void profile_draft_add_functions(struct profile_draft *draft);
/* Once that has been called, and the listings are complete. It may be called once. */
bool profile_draft_save(struct profile_draft *draft, const char *path, GError **error);
void profile_draft_free(struct profile_draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_draft_t, profile_draft_free)

/* Whether the file at `path` starts as a profile of any version does. */
bool profile_is_at(const char *path);

enum profile_part {
    PROFILE_TIMES = 0,        /* always loaded */
    PROFILE_INSTRUCTIONS = 1, /* the samples and counts of single instructions */
    PROFILE_LISTINGS = 2,     /* those too, and code and source */
};

struct profile *profile_load(const char *path, enum profile_part parts, GError **error);

/* No column of a loaded profile adds up to more, so two such sums can be added. */
#define PROFILE_SUM_LIMIT (INT64_MAX / 2)

/* The largest sum of a column of counts or times, or INT64_MAX if that does not fit. */
int64_t profile_largest_sum(const struct profile *profile);
