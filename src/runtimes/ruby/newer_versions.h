/*
 * Measures a Ruby that is newer than layout.h, through its public functions alone. That gives the
 * calls, fibers and collections of the main Ractor, at a higher cost that is not calibrated.
 */
#pragma once

#include "segment/adapter.h"

/* At a launch. It tells the user what will be missing. */
void ruby_newer_version_begin(const struct agent_api *api);
