/* Finds each unit's optimization record, and keeps the remarks that are about known files. */
#pragma once

#include "listings/options.h"
#include "profile/profile.h"

/* Looks in the options' folders for units that have none yet, then beside the build if asked to. */
void listings_remarks_gather(struct profile *profile, const struct listing_options *options,
                             bool beside_build);
