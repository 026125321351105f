/* Gathers from this machine's files what a profile's listings need. See profile/listings.h. */
#pragma once

#include "listings/options.h"
#include "listings/read_ahead.h"

/*
 * These two fill profile->listings. They cannot fail: what is not found is noted there, with the
 * reason. The first stops `ahead`, takes the modules' files from there, and gives the profile's
 * functions their source lines. The second changes nothing but the listings.
 */
void listings_capture_code(struct profile *profile, const struct listing_options *options,
                           struct read_ahead *ahead);
void listings_capture_source(struct profile *profile, const struct listing_options *options,
                             const struct read_ahead *ahead);

/*
 * For a view: adds the source that a map leads to and the remarks in the folders, where the profile
 * lacks them, and with `whole_source` the rest of each file. With no option it opens no file.
 */
void listings_complete(struct profile *profile, const struct listing_options *options);
