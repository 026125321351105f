/* How the waits of two profiles differ. They are matched by function, reason and object. */
#pragma once

#include "views/view.h"

struct wait_sides {
    const struct profile *before, *after;
    char *const *patterns; /* only the waits under these functions count; NULL for all */
};

void wait_changes_print(const struct view *view, const struct wait_sides *sides);
/* In text, the few changes that are large beside the whole, if there are any. */
void wait_changes_print_notable(const struct view *view, const struct wait_sides *sides);
