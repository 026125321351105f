/* Shows a comparison, and judges it. */
#pragma once

#include "views/comparison.h"
#include "views/view.h"

/* The comparison must be sorted by `sort`. The view's profile is not used. */
void diff_print(const struct view *view, const struct comparison *comparison, enum column_id sort);
void diff_print_html(const struct view *view, const struct comparison *comparison,
                     enum column_id sort);

struct diff_limit {
    enum column_id column;
    double percent;
};

struct diff_judgement {
    bool only_rows;     /* the rows were chosen: judge each of them, and not <Total> */
    double least_share; /* otherwise, the percentage of the total under which a function is noise */
    FILE *out;
};

/* Prints a line for each row that grew by more than the limit. Gives their number, or -1. */
int diff_judge(const struct comparison *comparison, struct diff_limit limit,
               const struct diff_judgement *judgement, GError **error);
