/* Labels that tell apart the functions, and the modules, that share a name. */
#pragma once

#include "profile/profile.h"

/* For each function its name, or where that is shared "name (file.c:12)" or "name (0x1f40)". */
GStrv labels_new(const struct profile *profile);

/*
 * The shortest end of each module's path that no other module shares, such as "models/base.py"
 * beside "views/base.py". A Python package's `__init__.py` always has its folder. The table maps
 * each path to a label that points into it, and the caller frees the table.
 */
GHashTable *labels_of_modules(const struct profile *profile);
/* The same for any list of paths, which may have repeats. */
GHashTable *labels_of_paths(const GPtrArray *paths);
