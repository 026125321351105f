#include "profile/spread.h"

#include <math.h>

struct sums {
    guint count;
    double values, squares;
};

static void add_value(struct spread *spread, struct sums *sums, int64_t value, uint32_t run)
{
    spread->least = sums->count ? MIN(spread->least, value) : value;
    if (sums->count++ == 0 || value > spread->greatest) {
        spread->greatest = value;
        spread->greatest_run = run;
    }
    sums->values += (double)value;
    sums->squares += (double)value * (double)value;
}

static void finish(struct spread *spread, const struct sums *sums, guint run_count)
{
    if (sums->count < run_count)
        spread->least = 0;
    spread->mean = run_count ? sums->values / run_count : 0;
    if (run_count > 1)
        spread->variance = fmax(sums->squares - sums->values * spread->mean, 0) / (run_count - 1);
}

static int64_t value_of(const struct metrics_row *row, size_t offset)
{
    return MAX(G_STRUCT_MEMBER(int64_t, row, offset), 0);
}

struct spreads *spreads_new(const struct profile *profile, const bool *threads, size_t offset)
{
    struct spreads *spreads = g_new0(struct spreads, 1);
    g_autoptr(metrics_t) runs = metrics_new(profile, METRICS_BY_RUN, threads);
    struct sums total = {0};
    spreads->run_count = runs->rows->len;
    for (guint i = 0; i < runs->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(runs, i);
        add_value(&spreads->total, &total, value_of(row, offset), row->run);
    }
    finish(&spreads->total, &total, spreads->run_count);

    g_autoptr(metrics_t) cells = metrics_new(profile, METRICS_BY_RUN_AND_FUNCTION, threads);
    g_autofree struct sums *sums = g_new0(struct sums, profile->functions->len);
    spreads->functions = g_new0(struct spread, profile->functions->len);
    for (guint i = 0; i < cells->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(cells, i);
        add_value(&spreads->functions[row->function], &sums[row->function], value_of(row, offset),
                  row->run);
    }
    for (guint i = 0; i < profile->functions->len; i++)
        finish(&spreads->functions[i], &sums[i], spreads->run_count);
    return spreads;
}

void spreads_free(struct spreads *spreads)
{
    g_free(spreads->functions);
    g_free(spreads);
}

static void fill_row(struct metrics_row *row, const struct spread *spread)
{
    row->run_min_ns = spread->least;
    row->run_mean_ns = llround(spread->mean);
    row->run_max_ns = spread->greatest;
    row->slowest_run = spread->greatest_run;
}

void spreads_fill_rows(const struct profile *profile, const bool *threads, struct metrics *metrics)
{
    if (profile->runs->len < 2)
        return;
    g_autoptr(spreads_t) spreads =
        spreads_new(profile, threads, offsetof(struct metrics_row, inclusive.wall_ns));
    fill_row(&metrics->total, &spreads->total);
    for (guint i = 0; i < metrics->rows->len; i++) {
        struct metrics_row *row = metrics_row_at(metrics, i);
        if (row->function != PROFILE_NONE)
            fill_row(row, &spreads->functions[row->function]);
    }
}
