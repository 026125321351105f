/* Shows a comparison. */
#pragma once

#include "views/comparison.h"
#include "views/view.h"

/* The comparison must be sorted by `sort`. The view's profile is not used. */
void diff_print(const struct view *view, const struct comparison *comparison, enum column_id sort);
