/* Iterative proportional fitting: scales a sparse table until its rows and columns have given sums.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct fitting_cell {
    double value;
    uint32_t row, column;
};

struct fitting_sums {
    const double *targets;
    size_t count;
};

/* Rows come last, so theirs are the sums that hold where both cannot. */
void fitting_run(GArray *cells, struct fitting_sums rows, struct fitting_sums columns);
