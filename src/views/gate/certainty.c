/*
 * On a shared machine the same run can take twice the CPU time from one minute to the next, so a
 * time that has grown past its limit proves nothing by itself. It is certain only if one of three
 * kinds of evidence confirms it.
 *
 * More work. Counts are exact. If the calls that were added, priced at what such calls cost in the
 * same run, are by themselves above the limit, the machine's speed does not matter.
 *
 * The other functions. A slow machine slows them all, so the median change in their time for each
 * call is the machine's. What is left of a function's growth after that is set against the noise
 * that is to be expected: that of its samples, the scatter of the other functions, and the chance
 * that the machine was slow just while this function ran.
 *
 * Repeated runs. With several on each side their scatter is measured: see repeats.c.
 */
#include "views/gate/certainty.h"

#include "views/gate/paired_tree.h"
#include "views/gate/repeats.h"

#include <math.h>

/* The noise of a machine's speed, where nothing else measures it: three times this is twofold. */
#define MACHINE_NOISE 0.23
/* Whatever slows every function down by more than this is not the machine. */
#define MAX_SLOWDOWN 2.0
/* Functions feel a slow machine unequally: some not at all, and some twice as much as the median.
 */
#define UNEQUAL_SHARE 0.4
/* A time of which less than this is on a processor is set by what it waits for. */
#define MOSTLY_BLOCKED 0.1

/* A function speaks for the machine's speed if its own time has less noise than this. */
#define MAX_REFERENCE_NOISE 0.3

enum {
    MIN_TURNS = 5 /* a function that is called less often than this is one phase of the run */
};

/* What is known of one row beyond its own numbers. */
struct evidence {
    double inclusive[COMPARISON_SIDES], exclusive[COMPARISON_SIDES];
    double added_inclusive, added_exclusive; /* the time of its added calls, less the removed */
    double collecting[COMPARISON_SIDES];     /* the part of its inclusive time that is the garbage
                                                collector's */
    double estimated; /* the part of its new inclusive time that rests on samples */
    /* The sum, over its nodes, of their new time multiplied by their phase's share of the run. */
    double phase;
};

struct certainty {
    const struct comparison *comparison;
    enum column_id column;
    enum time_kind clock;
    const struct noise_source *sources;
    struct evidence *evidence; /* for each row, and last for <Total> */
    bool knows_speed;
    double log_slowdown, scatter; /* of the references */
    struct repeats *repeats;      /* NULL without enough runs */
};

static const struct evidence *evidence_of(const struct certainty *certainty, uint32_t row)
{
    return &certainty->evidence[MIN(row, certainty->comparison->all_rows->len)];
}

static double runs_of(const struct certainty *certainty, enum comparison_side side)
{
    return comparison_profile(certainty->comparison, side)->runs->len;
}

static double measuring_noise(const struct certainty *certainty, const struct comparison_row *row,
                              const double ns[COMPARISON_SIDES])
{
    /* If nothing has changed, both sides are measurements of the same time. */
    double mean = sqrt(ns[COMPARISON_BEFORE] * ns[COMPARISON_AFTER]), noise = 0;
    if (mean == 0)
        mean = (ns[COMPARISON_BEFORE] + ns[COMPARISON_AFTER]) / 2;
    for (int side = 0; side < COMPARISON_SIDES; side++)
        noise = hypot(noise,
                      noise_of_measuring(&certainty->sources[side], certainty->clock, row, mean) /
                          sqrt(runs_of(certainty, side)));
    return noise;
}

static GArray *find_references(const struct certainty *certainty)
{
    GArray *references = g_array_new(FALSE, FALSE, sizeof(struct noise_reference));
    double runs = fmin(runs_of(certainty, COMPARISON_BEFORE), runs_of(certainty, COMPARISON_AFTER));
    for (guint i = 0; i < certainty->comparison->all_rows->len; i++) {
        const struct comparison_row *row = comparison_any_row(certainty->comparison, i);
        const double *ns = certainty->evidence[i].exclusive;
        double noise = measuring_noise(certainty, row, ns) * sqrt(runs),
               more_calls = row->changes[COLUMN_CALLS].percent;
        /* A large function is no surer a guide than a fair one, or the culprit would outvote all.
         */
        struct noise_reference reference = {
            .row = i, .weight = 1 / (noise_square(noise) + noise_square(MAX_REFERENCE_NOISE / 2))};
        reference.value = log(ns[COMPARISON_AFTER] / ns[COMPARISON_BEFORE]) -
                          (isnan(more_calls) ? 0 : log1p(more_calls / 100));
        if (noise < MAX_REFERENCE_NOISE && isfinite(reference.value))
            g_array_append_val(references, reference);
    }
    return references;
}

static void measure_machine(struct certainty *certainty, GArray *references)
{
    certainty->knows_speed = references->len >= NOISE_MIN_REFERENCES;
    if (!certainty->knows_speed)
        return;
    double middle = noise_middle(references);
    certainty->log_slowdown = fmin(middle, log(MAX_SLOWDOWN));
    for (guint i = 0; i < references->len; i++) {
        double *value = &g_array_index(references, struct noise_reference, i).value;
        *value = fabs(*value - middle);
    }
    /* The middle of the distances is about half of a standard deviation. */
    certainty->scatter = 2 * noise_middle(references);
}

/* The exclusive time of the calls that a node gained, or less that of those it lost. */
static double time_of_added_calls(const struct paired_node *node)
{
    double before = node->calls[COMPARISON_BEFORE], after = node->calls[COMPARISON_AFTER];
    if (after > before)
        return node->exclusive[COMPARISON_AFTER] * (1 - before / after);
    return before > after ? -node->exclusive[COMPARISON_BEFORE] * (1 - after / before) : 0;
}

static bool is_collector(const struct certainty *certainty, uint32_t row)
{
    return g_str_equal(comparison_any_row(certainty->comparison, row)->after.type,
                       profile_type_name(PROFILE_GC));
}

/* Adds the collector's time to every function that it interrupted, once. */
static void gather_collections(struct certainty *certainty, const GArray *nodes)
{
    for (guint i = 1; i < nodes->len; i++) {
        const struct paired_node *pause = paired_node_at(nodes, i);
        if (!is_collector(certainty, pause->row))
            continue;
        for (uint32_t up = pause->parent; up; up = paired_node_at(nodes, up)->parent) {
            const struct paired_node *node = paired_node_at(nodes, up);
            for (int side = 0; !node->recursive && side < COMPARISON_SIDES; side++)
                certainty->evidence[node->row].collecting[side] += pause->exclusive[side];
        }
    }
}

static void gather_evidence(struct certainty *certainty, const GArray *nodes)
{
    guint total = certainty->comparison->all_rows->len;
    g_autofree double *added = g_new0(double, nodes->len), *estimated = g_new0(double, nodes->len);
    g_autofree double *phases = g_new(double, nodes->len);
    for (guint i = nodes->len; i-- > 1;) {
        const struct paired_node *node = paired_node_at(nodes, i);
        added[i] += is_collector(certainty, node->row) ? 0 : time_of_added_calls(node);
        added[node->parent] += added[i];
        if (comparison_any_row(certainty->comparison, node->row)->after.estimated)
            estimated[i] += node->exclusive[COMPARISON_AFTER];
        estimated[node->parent] += estimated[i];
    }
    double whole = fmax(paired_node_at(nodes, 0)->inclusive[COMPARISON_AFTER], 1);
    for (guint i = 0; i < nodes->len; i++) {
        const struct paired_node *node = paired_node_at(nodes, i);
        struct evidence *evidence = &certainty->evidence[MIN(node->row, total)];
        /* A function that is called again and again takes turns with the rest of its caller. */
        bool takes_turns = i > 0 && node->calls[COMPARISON_AFTER] >= MIN_TURNS;
        phases[i] = takes_turns ? phases[node->parent] : node->inclusive[COMPARISON_AFTER] / whole;
        evidence->added_exclusive +=
            is_collector(certainty, node->row) ? 0 : time_of_added_calls(node);
        for (int side = 0; side < COMPARISON_SIDES; side++) {
            evidence->exclusive[side] += node->exclusive[side];
            evidence->inclusive[side] += node->recursive ? 0 : node->inclusive[side];
        }
        if (!node->recursive) {
            evidence->added_inclusive += added[i];
            evidence->estimated += estimated[i];
            evidence->phase += takes_turns ? phases[i] * node->inclusive[COMPARISON_AFTER] : 0;
        }
    }
}

struct certainty *certainty_new(const struct comparison *comparison, const GArray *nodes,
                                enum column_id column,
                                const struct noise_source sources[COMPARISON_SIDES])
{
    struct certainty *certainty = g_new(struct certainty, 1);
    *certainty =
        (struct certainty){comparison, column, column_clock(column), sources,
                           .evidence = g_new0(struct evidence, comparison->all_rows->len + 1)};
    gather_evidence(certainty, nodes);
    gather_collections(certainty, nodes);
    g_autoptr(GArray) references = find_references(certainty);
    certainty->repeats = repeats_new(comparison, column, sources, references);
    measure_machine(certainty, references);
    return certainty;
}

void certainty_free(struct certainty *certainty)
{
    g_clear_pointer(&certainty->repeats, repeats_free);
    g_free(certainty->evidence);
    g_free(certainty);
}

double certainty_slowdown(const struct certainty *certainty)
{
    return exp(certainty->log_slowdown);
}

static bool is_exclusive(const struct certainty *certainty, uint32_t row)
{
    return row != PROFILE_NONE && certainty->column == column_of_time(certainty->clock, false);
}

static const double *times_of(const struct certainty *certainty, uint32_t row)
{
    const struct evidence *evidence = evidence_of(certainty, row);
    return is_exclusive(certainty, row) ? evidence->exclusive : evidence->inclusive;
}

static bool does_more_work(const struct certainty *certainty, uint32_t row, double limit)
{
    const struct evidence *evidence = evidence_of(certainty, row);
    double added =
        is_exclusive(certainty, row) ? evidence->added_exclusive : evidence->added_inclusive;
    return column_is_summed_time(certainty->column) &&
           added > limit / 100 * (times_of(certainty, row)[COMPARISON_AFTER] - added) && added > 0;
}

/* How far a latency moves if its rank among the timed calls is off by one standard deviation. */
static double latency_noise(const struct certainty *certainty, const struct comparison_row *row)
{
    double variance = 0;
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        const struct profile_histogram *histogram =
            &profile_function_at(comparison_profile(certainty->comparison, side),
                                 (side == COMPARISON_BEFORE ? row->before : row->after).function)
                 ->inclusive;
        double count = (double)histogram->count, rank = column_percentile(certainty->column);
        if (isnan(rank)) { /* The mean is as unsure as the slowest call's share of it. */
            variance +=
                noise_square((double)(histogram->max_ns - metrics_percentile(histogram, 0.5)) /
                             fmax((double)histogram->sum_ns, 1));
            continue;
        }
        double step = fmax(sqrt(rank * (1 - rank) / count), 1 / count);
        double low = (double)metrics_percentile(histogram, rank - step),
               high = (double)metrics_percentile(histogram, fmin(rank + step, 1));
        variance += noise_square(log(fmax(high, 1) / fmax(low, 1)) / 2);
    }
    return sqrt(variance);
}

static bool is_mostly_blocked(const struct metrics_row *row)
{
    return (double)row->inclusive.cpu_ns < MOSTLY_BLOCKED * (double)row->inclusive.wall_ns;
}

static double share_of(const struct certainty *certainty, uint32_t row)
{
    return times_of(certainty, row)[COMPARISON_AFTER] /
           fmax(times_of(certainty, PROFILE_NONE)[COMPARISON_AFTER], 1);
}

/* The noise in a row's growth that comes from the machine's speed and from calltime's own cost. */
static double machine_noise(const struct certainty *certainty, uint32_t row)
{
    const struct evidence *evidence = evidence_of(certainty, row);
    double ns = fmax(evidence->inclusive[COMPARISON_AFTER], 1);
    /* The other functions vouch for the machine only for the part of the run that they share. */
    double vouched = certainty->knows_speed ? evidence->phase / ns : 0;
    /* Where the cost of the hooks was shared out by samples, all of it may have gone astray. */
    double overhead = fmax(certainty->sources[COMPARISON_BEFORE].overhead,
                           certainty->sources[COMPARISON_AFTER].overhead);
    double estimated = is_exclusive(certainty, row)
                           ? comparison_any_row(certainty->comparison, row)->after.estimated
                           : evidence->estimated / ns;
    double per_run =
        (1 / runs_of(certainty, COMPARISON_BEFORE) + 1 / runs_of(certainty, COMPARISON_AFTER)) / 2;
    return sqrt((noise_square(MACHINE_NOISE * (1 - vouched)) + noise_square(overhead * estimated)) *
                    per_run +
                noise_square(certainty->scatter) +
                noise_square(UNEQUAL_SHARE * certainty->log_slowdown));
}

/* Returns the growth if it is certain, as certainty_growth does. */
static double growth_beyond_the_rest(const struct certainty *certainty, uint32_t index,
                                     double limit)
{
    const struct comparison_row *row = comparison_any_row(certainty->comparison, index);
    double growth = log1p(row->changes[certainty->column].percent / 100);
    double noise =
        hypot(NOISE_WHEN_QUIET, measuring_noise(certainty, row, times_of(certainty, index)));
    double margin = noise_margin(share_of(certainty, index));
    if (!column_is_summed_time(certainty->column))
        noise = hypot(noise, latency_noise(certainty, row));
    if (isinf(
            growth)) /* From nothing, it is enough that the new time is well clear of its noise. */
        return margin * hypot(noise, machine_noise(certainty, index)) < 1 ? growth : NAN;
    if (certainty->clock != TIME_WALL || !is_mostly_blocked(&row->before) ||
        !is_mostly_blocked(&row->after)) {
        noise = hypot(noise, machine_noise(certainty, index));
        /* If everything else got faster, that is no reason to blame what did not. */
        growth -= fmax(certainty->log_slowdown, 0);
    }
    return growth > log1p(limit / 100) && growth > margin * noise ? 100 * expm1(growth) : NAN;
}

/*
 * A collection falls on whichever function happens to be running, so a function is excused if
 * collections are most of its growth. The collector's own row shows whether there is more garbage.
 */
static bool was_interrupted(const struct certainty *certainty, uint32_t row)
{
    const struct evidence *evidence = evidence_of(certainty, row);
    double slowdown = certainty_slowdown(certainty);
    double pauses =
        evidence->collecting[COMPARISON_AFTER] - slowdown * evidence->collecting[COMPARISON_BEFORE];
    double growth =
        evidence->inclusive[COMPARISON_AFTER] - slowdown * evidence->inclusive[COMPARISON_BEFORE];
    return !is_exclusive(certainty, row) && evidence->collecting[COMPARISON_AFTER] > 0 &&
           pauses > growth / 2 && pauses > 0;
}

double certainty_growth(const struct certainty *certainty, uint32_t row, double limit)
{
    if (was_interrupted(certainty, row))
        return NAN;
    double percent =
        comparison_any_row(certainty->comparison, row)->changes[certainty->column].percent;
    double growth = certainty->repeats ? repeats_certain_growth(certainty->repeats, row,
                                                                share_of(certainty, row), limit)
                                       : NAN;
    if (!isnan(growth))
        return growth;
    /* Added calls alone prove nothing, as they may be of a function that used to be inlined. */
    double at_equal_speed = (100 + percent) / certainty_slowdown(certainty) - 100;
    if (does_more_work(certainty, row, limit) && fmax(percent, at_equal_speed) > limit)
        return percent > limit ? percent : at_equal_speed;
    /* One bad run can lift the mean of several. */
    if (certainty->repeats && !repeats_fastest_grew(certainty->repeats, row, limit))
        return NAN;
    return percent > limit ? growth_beyond_the_rest(certainty, row, limit) : NAN;
}
