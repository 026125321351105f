/* The options that say where source and compiler remarks are. They are checked as they are parsed.
 */
#pragma once

#include "listings/listings.h"

extern struct listing_options listing_options;

/* --source-map and --remarks, for record and for views with listings. */
extern const GOptionEntry listing_search_entries[];
/* --no-source and --whole-source, for record. */
extern const GOptionEntry listing_capture_entries[];
