#include "profile/spread.h"

struct run_value {
    int64_t value, run;
};

#define value_at(values, i) (&g_array_index(values, struct run_value, i))

static int least_first(const void *a, const void *b)
{
    int64_t first = ((const struct run_value *)a)->value,
            second = ((const struct run_value *)b)->value;
    return (first > second) - (first < second);
}

static GArray *values_of(const struct spreads *spreads, uint32_t function)
{
    return spreads->values[MIN(function, spreads->function_count)];
}

static void add_values(struct spreads *spreads, const struct metrics *metrics, size_t offset)
{
    for (guint i = 0; i < metrics->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(metrics, i);
        struct run_value value = {MAX(G_STRUCT_MEMBER(int64_t, row, offset), 0), row->run};
        g_array_append_val(values_of(spreads, row->function), value);
    }
}

struct spreads *spreads_new(const struct profile *profile, const bool *threads, size_t offset)
{
    g_autoptr(metrics_t) runs = metrics_new(profile, METRICS_BY_RUN, threads);
    g_autoptr(metrics_t) cells = metrics_new(profile, METRICS_BY_RUN_AND_FUNCTION, threads);
    guint count = profile->functions->len;
    struct spreads *spreads = g_new(struct spreads, 1);
    *spreads = (struct spreads){runs->rows->len, g_new(uint32_t, profile->runs->len), count,
                                g_new(GArray *, count + 1)};
    for (guint i = 0; i <= count; i++)
        spreads->values[i] = g_array_new(FALSE, FALSE, sizeof(struct run_value));
    for (guint i = 0; i < runs->rows->len; i++)
        spreads->places[metrics_row_at(runs, i)->run] = i;
    add_values(spreads, runs, offset);
    add_values(spreads, cells, offset);
    for (guint i = 0; i <= count; i++)
        g_array_sort(spreads->values[i], least_first);
    return spreads;
}

int64_t *spreads_values(const struct spreads *spreads, uint32_t function)
{
    const GArray *values = values_of(spreads, function);
    int64_t *all = g_new0(int64_t, spreads->run_count + 1);
    for (guint i = 0; i < values->len; i++)
        all[spreads->places[value_at(values, i)->run]] = value_at(values, i)->value;
    return all;
}

void spreads_free(struct spreads *spreads)
{
    for (guint i = 0; i <= spreads->function_count; i++)
        g_array_unref(spreads->values[i]);
    g_free(spreads->values);
    g_free(spreads->places);
    g_free(spreads);
}

static void fill_row(struct metrics_row *row, const struct spreads *spreads)
{
    const GArray *values = values_of(spreads, row->function);
    if (values->len == 0)
        return;
    row->run_min_ns = values->len < spreads->run_count ? 0 : value_at(values, 0)->value;
    row->run_mean_ns = row->inclusive.wall_ns / spreads->run_count;
    row->run_max_ns = value_at(values, values->len - 1)->value;
    row->slowest_run = value_at(values, values->len - 1)->run;
}

void spreads_fill_rows(const struct profile *profile, const bool *threads, struct metrics *metrics)
{
    if (profile->runs->len < 2)
        return;
    g_autoptr(spreads_t) spreads =
        spreads_new(profile, threads, offsetof(struct metrics_row, inclusive.wall_ns));
    fill_row(&metrics->total, spreads);
    for (guint i = 0; i < metrics->rows->len; i++)
        if (metrics_row_at(metrics, i)->function != PROFILE_NONE)
            fill_row(metrics_row_at(metrics, i), spreads);
}
