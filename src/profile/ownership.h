/* Which code is the program's own. The caller frees each array of flags. */
#pragma once

#include "profile/profile.h"

/*
 * For each module, whether it is the program's own, as against the system's, a runtime's or an
 * installed library's. This is judged by its path or package; docs/views.md has the rules.
 */
bool *ownership_of_modules(const struct profile *profile);

/*
 * For each function, whether it is the program's own. Besides other modules this leaves out the
 * templates and inline functions of installed headers, and the rows that are not functions.
 */
bool *ownership_of_functions(const struct profile *profile);
