/* Plans kept between runs, in $XDG_CACHE_HOME/calltime. Without a usable folder, nothing is kept.
 */
#pragma once

#include "patch/plan.h"

/* Where the plan for this very file and these options belongs, or NULL. The caller frees it. */
char *cache_path(struct binary *binary, const struct plan_options *options);
/* NULL if it is missing or somebody else could have written it. */
GBytes *cache_read(const char *path);
void cache_write(const char *path, GBytes *contents);
