/* What a recording tells its agents. */
#pragma once

#include "record/state/options.h"

bool settings_init(struct settings *settings, const struct record_options *options, GError **error);
