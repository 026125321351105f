/* Gathers from this machine's files what a profile's listings need. See profile/listings.h. */
#pragma once

#include "profile/profile.h"

struct listing_options {
    gboolean no_source;
    char **source_maps;    /* each is OLD=NEW; NULL for none */
    char **remark_folders; /* NULL for none */
};

/* Sets profile->listings. It cannot fail: what is not found is noted there, with the reason. */
void listings_capture(struct profile *profile, const struct listing_options *options);

/*
 * For a view: adds the source that a map leads to and the remarks in the folders, where the profile
 * lacks them. With neither option it opens no file.
 */
void listings_complete(struct profile *profile, const struct listing_options *options);
