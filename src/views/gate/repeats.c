/*
 * Each run's time is first divided by the speed that the machine had in that run, as the other
 * functions show it. That takes most of the scatter away, and a t-test on what is left decides.
 *
 * A change that slows the whole program down looks like a slow machine, and would be divided away
 * too. So the largest rows are also tested on their plain times. Other load only ever slows a run
 * down, so that test takes the faster half of each side.
 */
#include "views/gate/repeats.h"

#include "profile/spread.h"

#include <math.h>
#include <stdlib.h>

enum {
    MIN_RUNS = 3,
    /* By chance alone, three runs are all slower than three others one time in 20, and four one
     * in 70. */
    MIN_RUNS_FOR_PLAIN_TIMES = 4
};

/* A row with this share of the total stands for the whole program. */
#define MOST_OF_THE_TIME 0.5

struct repeats {
    const struct comparison *comparison;
    enum time_kind clock;
    const struct noise_source *sources;
    struct spreads *spreads[COMPARISON_SIDES];
    double *log_slowdowns[COMPARISON_SIDES]; /* for each run; NULL without enough references */
};

/* The logarithms of a row's value in each run of one side. */
static double *logarithms_of(const struct spreads *spreads, const struct comparison_row *row,
                             enum comparison_side side)
{
    const struct metrics_row *metrics = side == COMPARISON_BEFORE ? &row->before : &row->after;
    g_autofree int64_t *values = spreads_values(spreads, metrics->function);
    double *logarithms = g_new(double, spreads->run_count + 1);
    for (guint i = 0; i < spreads->run_count; i++)
        logarithms[i] = log(fmax((double)values[i], 1));
    return logarithms;
}

/* Each run's slowdown is measured against the mean of the old runs. */
static double *measure_slowdowns(const struct repeats *repeats, enum comparison_side side,
                                 const GArray *references)
{
    const struct comparison *comparison = repeats->comparison;
    size_t offset = columns[column_of_time(repeats->clock, false)].offset;
    g_autoptr(spreads_t) spreads = spreads_new(comparison_profile(comparison, side), NULL, offset);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < references->len; i++) {
        const struct comparison_row *row = comparison_any_row(
            comparison, g_array_index(references, struct noise_reference, i).row);
        double *logarithms = logarithms_of(spreads, row, side),
               more_calls = row->changes[COLUMN_CALLS].percent;
        double usual = log((double)metrics_time_get(&row->before.exclusive, repeats->clock));
        usual += side == COMPARISON_AFTER && !isnan(more_calls) ? log1p(more_calls / 100) : 0;
        for (guint run = 0; run < spreads->run_count; run++)
            logarithms[run] -= usual;
        g_ptr_array_add(changes, logarithms);
    }

    double *slowdowns = g_new(double, spreads->run_count + 1);
    for (guint run = 0; run < spreads->run_count; run++) {
        g_autoptr(GArray) in_run = g_array_copy((GArray *)references);
        for (guint i = 0; i < in_run->len; i++)
            g_array_index(in_run, struct noise_reference, i).value =
                ((double *)changes->pdata[i])[run];
        slowdowns[run] = noise_middle(in_run);
    }
    return slowdowns;
}

struct repeats *repeats_new(const struct comparison *comparison, enum column_id column,
                            const struct noise_source sources[COMPARISON_SIDES],
                            const GArray *references)
{
    if (MIN(comparison->before->runs->len, comparison->after->runs->len) < MIN_RUNS ||
        !column_is_summed_time(column))
        return NULL;
    struct repeats *repeats = g_new(struct repeats, 1);
    *repeats = (struct repeats){comparison, column_clock(column), .sources = sources};
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        repeats->spreads[side] =
            spreads_new(comparison_profile(comparison, side), NULL, columns[column].offset);
        if (references->len >= NOISE_MIN_REFERENCES)
            repeats->log_slowdowns[side] = measure_slowdowns(repeats, side, references);
    }
    return repeats;
}

void repeats_free(struct repeats *repeats)
{
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        spreads_free(repeats->spreads[side]);
        g_free(repeats->log_slowdowns[side]);
    }
    g_free(repeats);
}

/* The outcome of a t-test on the logarithms of the two sides. */
struct difference {
    double growth, noise, degrees_of_freedom;
};

enum treatment {
    AT_EQUAL_SPEED,
    FASTER_HALF
};

static int least_first(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct difference find_difference(const struct repeats *repeats,
                                         const struct comparison_row *row, enum treatment treatment)
{
    struct difference difference = {0};
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        g_autofree double *values = logarithms_of(repeats->spreads[side], row, side);
        guint count = repeats->spreads[side]->run_count;
        if (treatment == FASTER_HALF) {
            qsort(values, count, sizeof *values, least_first);
            count = MIN(count, MAX((count + 1) / 2, MIN_RUNS));
        }
        double plain_mean = 0, mean = 0, variance = 0;
        for (guint i = 0; i < count; i++) {
            plain_mean += values[i] / count;
            values[i] -= treatment == AT_EQUAL_SPEED ? repeats->log_slowdowns[side][i] : 0;
            mean += values[i] / count;
        }
        for (guint i = 0; i < count; i++)
            variance += noise_square(values[i] - mean) / (count - 1);
        /* A few runs can agree by luck more closely than they were measured. */
        double least =
            hypot(NOISE_WHEN_QUIET, noise_of_measuring(&repeats->sources[side], repeats->clock, row,
                                                       exp(plain_mean)));
        difference.growth += side == COMPARISON_AFTER ? mean : -mean;
        difference.noise = hypot(difference.noise, fmax(sqrt(variance), least) / sqrt(count));
        difference.degrees_of_freedom += count - 1;
    }
    return difference;
}

static bool is_certain(struct difference difference, double share, double limit)
{
    /* This is the first term of Student's t: a scatter that rests on few runs needs more margin. */
    double margin = noise_margin(share);
    margin += (margin * margin * margin + margin) / (4 * difference.degrees_of_freedom);
    return difference.growth > log1p(limit / 100) && difference.growth > margin * difference.noise;
}

static bool ran_on_both_sides(const struct comparison_row *row)
{
    return !g_str_equal(row->status, "added") && !g_str_equal(row->status, "removed");
}

double repeats_certain_growth(const struct repeats *repeats, uint32_t index, double share,
                              double limit)
{
    const struct comparison_row *row = comparison_any_row(repeats->comparison, index);
    if (!ran_on_both_sides(row))
        return NAN;
    bool has_references = repeats->log_slowdowns[COMPARISON_BEFORE];
    struct difference plain = find_difference(repeats, row, FASTER_HALF);
    struct difference relative =
        has_references ? find_difference(repeats, row, AT_EQUAL_SPEED) : plain;
    /* If everything else got faster, that is no reason to blame what did not. */
    if (has_references && is_certain(relative, share, limit) &&
        plain.growth > log1p(limit / 100) / 2)
        return 100 * expm1(relative.growth);

    guint runs = MIN(repeats->spreads[COMPARISON_BEFORE]->run_count,
                     repeats->spreads[COMPARISON_AFTER]->run_count);
    if (runs >= MIN_RUNS_FOR_PLAIN_TIMES && (share >= MOST_OF_THE_TIME || !has_references) &&
        is_certain(plain, share, limit))
        return 100 * expm1(plain.growth);
    return NAN;
}

bool repeats_fastest_grew(const struct repeats *repeats, uint32_t index, double limit)
{
    const struct comparison_row *row = comparison_any_row(repeats->comparison, index);
    if (!ran_on_both_sides(row))
        return true;
    double least[COMPARISON_SIDES];
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        g_autofree double *values = logarithms_of(repeats->spreads[side], row, side);
        qsort(values, repeats->spreads[side]->run_count, sizeof *values, least_first);
        least[side] = values[0];
    }
    return least[COMPARISON_AFTER] - least[COMPARISON_BEFORE] > log1p(limit / 100);
}
