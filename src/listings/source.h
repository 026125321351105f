/* Finds the text of a profile's source files, and judges whether it is what was compiled. */
#pragma once

#include <sys/stat.h>

#include "listings/options.h"
#include "listings/source_files.h"
#include "profile/profile.h"

/* For a recording: looks where the maps lead, where each file was built, and in the run's folder.
 */
void listings_source_capture(struct profile *profile, const struct listing_options *options,
                             const struct source_files *read_ahead);

/*
 * For a view: reads the files that are missing or in doubt from where the maps lead, and with
 * `whole_source` the rest of each excerpt. Returns for each file whether its text was replaced, in
 * an array that the caller frees.
 */
bool *listings_source_complete(struct profile *profile, const struct listing_options *options);

/* When a file was last written, as the listings' built_unix_ns have it. */
static inline int64_t listings_source_written(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000000LL + status->st_mtim.tv_nsec;
}

/* The places that the maps give for a path, in their order. Relative paths start with "./". */
GPtrArray *listings_source_mapped(const char *path, char *const *maps);
