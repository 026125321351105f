/* What a recording tells its agents. */
#pragma once

#include "record/recording.h"

bool settings_init(struct settings *settings, const struct record_options *options, GError **error);
