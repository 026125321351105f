/* Judges a comparison against the limits of `diff --fail-above`. */
#pragma once

#include "views/comparison.h"

struct gate_limit {
    enum column_id column;
    double percent;
};

struct gate {
    const struct comparison *comparison;
    /* The profiles with their instructions, as they were before --module or --mine narrowed them.
     */
    const struct profile *whole[COMPARISON_SIDES];
    const char *paths[COMPARISON_SIDES];
    bool only_rows;     /* the rows were chosen: judge each of them, and not <Total> */
    double least_share; /* otherwise, the percentage of the total under which a function is noise */
    FILE *out;
};

/* Fails, with the reason, if a run crashed, lost calls or measured nothing. */
bool gate_check_runs(const struct gate *gate, GError **error);

/*
 * Names each function to blame for a growth that is certainly above the limit, and mentions one
 * that is not certain. Returns how many it blamed, or -1 if the column cannot be judged.
 */
int gate_judge(const struct gate *gate, struct gate_limit limit, GError **error);
