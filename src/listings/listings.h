/* Gathers from this machine's files what a profile's listings need. See profile/listings.h. */
#pragma once

#include "listings/options.h"
#include "listings/read_ahead.h"

/* Sets profile->listings. It cannot fail: what is not found is noted there, with the reason.
 * It stops `ahead`, and takes the modules' files from there. */
void listings_capture(struct profile *profile, const struct listing_options *options,
                      struct read_ahead *ahead);

/*
 * For a view: adds the source that a map leads to and the remarks in the folders, where the profile
 * lacks them, and with `whole_source` the rest of each file. With no option it opens no file.
 */
void listings_complete(struct profile *profile, const struct listing_options *options);
