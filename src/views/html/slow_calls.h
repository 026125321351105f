/* The slowest calls of each function, as web/script/slow-calls.js reads them. */
#pragma once

#include "profile/profile.h"

#include <jansson.h>

/* A table from a function's index to a JSON array. Functions that have no slow call are missing. */
GHashTable *html_slow_calls(const struct profile *profile);
