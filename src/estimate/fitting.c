#include "estimate/fitting.h"

#include <string.h>

/* Each round removes most of what is left of the disagreement. */
enum {
    ROUNDS = 12
};

static void sums_to_factors(double *sums, struct fitting_sums wanted)
{
    for (size_t i = 0; i < wanted.count; i++)
        sums[i] = sums[i] > 0 ? wanted.targets[i] / sums[i] : 0;
}

/* Each pass applies one side's factors and takes the other side's sums. */
void fitting_run(GArray *cells, struct fitting_sums rows, struct fitting_sums columns)
{
    struct fitting_cell *all = (void *)cells->data;
    g_autofree double *of_rows = g_new(double, rows.count);
    g_autofree double *of_columns = g_new0(double, columns.count);
    for (guint i = 0; i < cells->len; i++)
        of_columns[all[i].column] += all[i].value;
    for (int round = 0; round < ROUNDS; round++) {
        sums_to_factors(of_columns, columns);
        memset(of_rows, 0, rows.count * sizeof *of_rows);
        for (guint i = 0; i < cells->len; i++)
            of_rows[all[i].row] += all[i].value *= of_columns[all[i].column];
        sums_to_factors(of_rows, rows);
        memset(of_columns, 0, columns.count * sizeof *of_columns);
        for (guint i = 0; i < cells->len; i++)
            of_columns[all[i].column] += all[i].value *= of_rows[all[i].row];
    }
}
