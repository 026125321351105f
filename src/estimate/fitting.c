/*
 * Iterative proportional fitting. The table has a sparse cell for each node whose time is not
 * fixed, and a dense column for the overhead of those nodes' rows.
 */
#include "estimate/fitting.h"

/* Each round removes most of what is left of the disagreement. */
enum {
    ROUNDS = 12
};

struct table_cell {
    double value;
    uint32_t row, column;
};

struct table_row {
    double target, overhead;
    double sum; /* of its cells, or between two passes the factor for them */
    uint32_t group;
};

struct table_column {
    double expected; /* the first guess, with the fixed cells */
    double target;
    double sum; /* as in a row */
};

struct table {
    struct table_cell *cells;
    struct table_row *rows;
    struct table_column *columns;  /* by entry, and then the root's */
    struct table_column *overhead; /* the last of those */
    uint32_t cell_count, row_count;
};

/* A row with a fixed node has no other, so it is left out. */
static struct table make_table(const struct estimator *e)
{
    guint last = e->snapshot->functions->len + 1;
    struct table table = {.cells = g_new(struct table_cell, e->count),
                          .rows = g_new(struct table_row, e->groups.count),
                          .columns = g_new0(struct table_column, last + 1)};
    table.overhead = &table.columns[last];
    g_autofree uint32_t *row_of_group = g_new(uint32_t, e->groups.count);
    for (uint32_t i = 0, groups_seen = 0; i < e->count; i++) {
        uint32_t group = e->groups.of_node[i], column = e->cells[i].column;
        bool is_first = group == groups_seen;
        double value = node_at(e, i)->cpu_ns, overhead = is_first ? e->rows[group].overhead : 0;
        groups_seen += is_first;
        table.columns[column].expected += value;
        table.overhead->expected += overhead;
        if (e->cells[i].is_fixed)
            continue;
        if (is_first)
            table.rows[row_of_group[group] = table.row_count++] =
                (struct table_row){e->groups.all[group].cpu_ns, overhead, 0, group};
        table.cells[table.cell_count++] = (struct table_cell){value, row_of_group[group], column};
        table.columns[column].sum += value;
        table.overhead->sum += overhead;
    }
    return table;
}

/* The samples of a column, or -1 where samples say nothing: of a runtime's functions, of time in
 * system calls, which they may not see, and of a cost that they have already given row by row. */
static double sampled_ns(const struct estimator *e, guint column)
{
    const struct thread_snapshot *snapshot = e->snapshot;
    if (column >= snapshot->functions->len)
        return column == snapshot->functions->len || e->has_sampled_costs
                   ? -1
                   : (double)e->samples.stub_ns;
    const struct snapshot_function *function = snapshot_function_at(snapshot, column);
    return function->id & (FUNCTION_DEFINED | FUNCTION_WRAPS_SYSCALL) &&
                   !function->is_sampled_method
               ? -1
               : (double)function->samples.ns;
}

/* Returns false if there is nothing that samples could correct. */
static bool set_targets(const struct estimator *e, struct table *table)
{
    guint count = (guint)(table->overhead - table->columns) + 1;
    double all_expected = 0, all_seen = 0;
    for (guint i = 0; i < count; i++) {
        all_expected += sampled_ns(e, i) >= 0 ? table->columns[i].expected : 0;
        all_seen += MAX(sampled_ns(e, i), 0);
    }
    for (guint i = 0; all_expected && i < count; i++) {
        struct table_column *column = &table->columns[i];
        double expected = column->expected / all_expected * all_seen / e->sample_ns;
        double seen = sampled_ns(e, i) < 0 ? expected : sampled_ns(e, i) / e->sample_ns;
        double believed =
            seen + (expected - seen) * GUESS_SAMPLES / (GUESS_SAMPLES + MAX(expected, seen));
        column->target = column->sum * share(believed, expected);
    }
    return all_expected && all_seen;
}

/* Scales the columns to their targets, and then the rows. Each pass over the cells applies one
 * side's factors and takes the other side's sums. */
static void run_round(struct table *table)
{
    struct table_cell *cells_end = table->cells + table->cell_count;
    struct table_row *rows = table->rows, *rows_end = rows + table->row_count;
    struct table_column *columns = table->columns;
    for (struct table_column *column = columns; column <= table->overhead; column++)
        column->sum = share(column->target, column->sum);
    for (struct table_row *row = rows; row < rows_end; row++)
        row->sum = row->overhead *= table->overhead->sum;
    for (struct table_cell *cell = table->cells; cell < cells_end; cell++)
        rows[cell->row].sum += cell->value *= columns[cell->column].sum;

    double overhead = 0;
    for (struct table_row *row = rows; row < rows_end; row++)
        overhead += row->overhead *= row->sum = share(row->target, row->sum);
    for (struct table_column *column = columns; column < table->overhead; column++)
        column->sum = 0;
    table->overhead->sum = overhead;
    for (struct table_cell *cell = table->cells; cell < cells_end; cell++)
        columns[cell->column].sum += cell->value *= rows[cell->row].sum;
}

void fitting_run(struct estimator *e)
{
    if (!e->sample_ns || !e->snapshot->functions->len)
        return;
    struct table table = make_table(e);
    if (set_targets(e, &table)) {
        for (int round = 0; round < ROUNDS; round++)
            run_round(&table);
        for (uint32_t i = 0, next = 0; i < e->count; i++)
            if (!e->cells[i].is_fixed)
                node_at(e, i)->cpu_ns = table.cells[next++].value;
        for (uint32_t i = 0; i < table.row_count; i++)
            e->rows[table.rows[i].group].overhead = table.rows[i].overhead;
    }
    g_free(table.cells);
    g_free(table.rows);
    g_free(table.columns);
}
