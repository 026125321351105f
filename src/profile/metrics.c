/*
 * One pass over the contexts finds each one's row and adds up the exclusive times. A second pass
 * goes back up the trees for the inclusive times. A third adds what the profile keeps for each
 * function and not for each context, such as its histograms.
 */
#include "profile/metrics.h"

#include "profile/outermost.h"
#include "profile/pair_index.h"
#include "segment/histogram.h"

#include <math.h>

/* A function whose contexts are not all in one row. */
#define SPREAD (PROFILE_NONE - 1)

struct builder {
    const struct profile *profile;
    enum metrics_group group;
    const bool *threads;
    struct metrics *metrics;
    struct pair_index *row_index;
    uint32_t *row_of_context;  /* PROFILE_NONE in a thread that does not count */
    uint32_t *row_of_function; /* PROFILE_NONE without a context, or SPREAD */
};

struct metrics_row metrics_blank_row(const struct profile *profile, uint32_t function)
{
    struct metrics_row row = {
        .function = function, .thread = PROFILE_NONE, .type = "total", .name = METRICS_TOTAL_NAME};
    row.run = row.pid = row.tid = row.line = row.suspended_ns = PROFILE_UNKNOWN;
    row.calls = row.partial_calls = row.timed_calls = row.instructions = PROFILE_UNKNOWN;
    row.mean_ns = row.min_ns = row.p50_ns = row.p90_ns = row.p99_ns = row.p999_ns = row.max_ns =
        PROFILE_UNKNOWN;
    row.run_min_ns = row.run_mean_ns = row.run_max_ns = row.slowest_run = PROFILE_UNKNOWN;
    if (function == PROFILE_NONE)
        return row;

    const struct profile_function *named = profile_function_at(profile, function);
    row.type = profile_type_name(named->type);
    row.module = profile_module_at(profile, named->module)->path;
    row.name = named->name;
    row.estimated = named->estimated;
    row.source = named->source;
    row.line = named->line > 0 ? named->line : PROFILE_UNKNOWN;
    return row;
}

void metrics_mark_unknown_times(const struct profile *profile, struct metrics_row *row)
{
#define MARK(id, name, ...)                                                                        \
    if (!profile_knows_time(profile, TIME_##id))                                                   \
        row->exclusive.name##_ns = row->inclusive.name##_ns = PROFILE_UNKNOWN;
    FOR_EACH_TIME(MARK)
#undef MARK
}

static struct metrics_row module_row(const struct profile *profile, uint32_t module)
{
    struct metrics_row row = metrics_blank_row(profile, PROFILE_NONE);
    row.type = "module";
    row.module = profile_module_at(profile, module)->path;
    row.name = profile_module_name(profile_module_at(profile, module));
    return row;
}

static bool groups_runs(enum metrics_group group)
{
    return group == METRICS_BY_RUN || group == METRICS_BY_RUN_AND_FUNCTION;
}

/* A row that stands for, or lies within, the run, the process or the thread of a context. */
static struct metrics_row origin_row(const struct builder *builder, uint32_t thread_index,
                                     uint32_t function)
{
    const struct profile *profile = builder->profile;
    const struct profile_thread *thread = profile_thread_at(profile, thread_index);
    const struct profile_process *process = profile_process_at(profile, thread->process);
    const struct profile_run *run = profile_run_at(profile, process->run);
    struct metrics_row row = metrics_blank_row(profile, function);
    row.run = process->run;
    row.host = run->host;
    row.pid = groups_runs(builder->group) ? PROFILE_UNKNOWN : process->pid;
    if (builder->group == METRICS_BY_RUN) {
        row.type = "run";
        row.name = run->command;
    } else if (builder->group == METRICS_BY_PROCESS) {
        row.type = "process";
        row.name = process->name;
    } else if (builder->group == METRICS_BY_THREAD) {
        row.type = "thread";
        row.name = thread->name;
        row.tid = thread->tid;
        row.thread = thread_index;
    }
    return row;
}

static bool groups_code(enum metrics_group group)
{
    return group == METRICS_BY_FUNCTION || group == METRICS_BY_MODULE;
}

static uint32_t origin_of(const struct builder *builder, uint32_t thread)
{
    if (groups_code(builder->group))
        return PROFILE_NONE;
    if (builder->group == METRICS_BY_THREAD)
        return thread;
    return groups_runs(builder->group) ? profile_run_of_thread(builder->profile, thread)
                                       : profile_thread_at(builder->profile, thread)->process;
}

static uint32_t code_of(const struct builder *builder, uint32_t function)
{
    if (builder->group == METRICS_BY_MODULE)
        return profile_function_at(builder->profile, function)->module;
    bool by_function = builder->group == METRICS_BY_FUNCTION ||
                       builder->group == METRICS_BY_RUN_AND_FUNCTION ||
                       builder->group == METRICS_BY_PROCESS_AND_FUNCTION;
    return by_function ? function : PROFILE_NONE;
}

static uint32_t find_row(struct builder *builder, uint32_t thread, uint32_t function)
{
    GArray *rows = builder->metrics->rows;
    uint32_t code = code_of(builder, function);
    uint32_t index =
        pair_index_get(builder->row_index, origin_of(builder, thread), code, rows->len);
    if (index < rows->len)
        return index;

    struct metrics_row row;
    if (builder->group == METRICS_BY_FUNCTION)
        row = metrics_blank_row(builder->profile, code);
    else if (builder->group == METRICS_BY_MODULE)
        row = module_row(builder->profile, code);
    else
        row = origin_row(builder, thread, code);
    g_array_append_val(rows, row);
    return index;
}

static void add_context(struct metrics_row *row, const struct profile_context *context)
{
    struct metrics_time time = metrics_time_of(context);
    row->calls = metrics_add_known(row->calls, context->calls);
    metrics_time_add(&row->exclusive, &time);
    if (row->function != PROFILE_NONE)
        row->suspended_ns = metrics_add_known(row->suspended_ns, context->suspended_ns);
}

static void add_exclusive(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        uint32_t *row_of_function = &builder->row_of_function[context->function];
        if (builder->threads && !builder->threads[context->thread]) {
            builder->row_of_context[i] = PROFILE_NONE;
            *row_of_function = SPREAD;
            continue;
        }
        uint32_t row = groups_code(builder->group) && *row_of_function < SPREAD
                           ? *row_of_function
                           : find_row(builder, context->thread, context->function);
        builder->row_of_context[i] = row;
        *row_of_function =
            *row_of_function == PROFILE_NONE || *row_of_function == row ? row : SPREAD;
        add_context(metrics_row_at(builder->metrics, row), context);
        add_context(&builder->metrics->total, context);
        if (builder->group == METRICS_BY_MODULE)
            metrics_row_at(builder->metrics, row)->estimated |=
                profile_function_at(profile, context->function)->estimated;
    }
    builder->metrics->total.inclusive = builder->metrics->total.exclusive;
}

static void add_inclusive(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    guint count = profile->contexts->len;
    g_autofree bool *outermost =
        outermost_find(profile, builder->row_of_context, builder->metrics->rows->len);
    g_autofree struct metrics_time *below = g_new0(struct metrics_time, count + 1);
    for (guint i = count; i--;) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct metrics_time time = metrics_time_of(context);
        if (builder->row_of_context[i] == PROFILE_NONE)
            time = (struct metrics_time){0};
        metrics_time_add(&time, &below[i]);
        metrics_time_add(&below[MIN(context->parent, count)], &time);
        if (outermost[i])
            metrics_time_add(
                &metrics_row_at(builder->metrics, builder->row_of_context[i])->inclusive, &time);
    }
}

static void set_latencies(struct metrics_row *row, const struct profile_function *function)
{
    const struct profile_histogram *histogram = &function->inclusive;
    row->timed_calls = profile_timed_calls(function);
    if (histogram->count == 0)
        return;
    row->mean_ns = histogram->sum_ns / histogram->count;
    row->min_ns = histogram->min_ns;
    row->p50_ns = metrics_percentile(histogram, 0.5);
    row->p90_ns = metrics_percentile(histogram, 0.9);
    row->p99_ns = metrics_percentile(histogram, 0.99);
    row->p999_ns = metrics_percentile(histogram, 0.999);
    row->max_ns = histogram->max_ns;
}

static void add_function(struct metrics_row *row, const struct profile_function *function)
{
    row->instructions = metrics_add_known(row->instructions, function->instructions);
    row->partial_calls = metrics_add_known(row->partial_calls, function->partial_calls);
}

/*
 * Latencies, instructions and partial calls are kept for each function and not for each context, so
 * a row has them only if it holds every context of the function.
 */
static void add_function_totals(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    bool has_spread = false;
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        uint32_t index = builder->row_of_function[i];
        if (!builder->threads)
            add_function(&builder->metrics->total, function);
        if (index == PROFILE_NONE && function->instructions > 0 && !builder->threads &&
            groups_code(builder->group))
            index = find_row(builder, PROFILE_NONE, i);
        has_spread |= index == SPREAD;
        if (index >= SPREAD)
            continue;
        struct metrics_row *row = metrics_row_at(builder->metrics, index);
        add_function(row, function);
        if (row->function == i)
            set_latencies(row, function);
    }
    for (guint i = 0; has_spread && i < profile->contexts->len; i++) {
        uint32_t index = builder->row_of_context[i];
        if (index == PROFILE_NONE ||
            builder->row_of_function[profile_context_at(profile, i)->function] != SPREAD)
            continue;
        struct metrics_row *row = metrics_row_at(builder->metrics, index);
        row->instructions = row->partial_calls = PROFILE_UNKNOWN;
    }
}

struct metrics *metrics_new(const struct profile *profile, enum metrics_group group,
                            const bool *threads)
{
    struct metrics *metrics = g_new(struct metrics, 1);
    metrics->total = metrics_blank_row(profile, PROFILE_NONE);
    metrics->total.calls = profile_is_only_sampled(profile) ? PROFILE_UNKNOWN : 0;
    metrics->rows = g_array_sized_new(FALSE, FALSE, sizeof(struct metrics_row),
                                      group == METRICS_BY_FUNCTION ? profile->functions->len : 0);

    g_autoptr(pair_index_t) row_index = pair_index_new(0);
    g_autofree uint32_t *row_of_context = g_new(uint32_t, profile->contexts->len);
    g_autofree uint32_t *row_of_function = g_new(uint32_t, profile->functions->len);
    for (guint i = 0; i < profile->functions->len; i++)
        row_of_function[i] = PROFILE_NONE;
    struct builder builder = {profile,   group,          threads,        metrics,
                              row_index, row_of_context, row_of_function};
    add_exclusive(&builder);
    add_inclusive(&builder);
    add_function_totals(&builder);
    metrics_mark_unknown_times(profile, &metrics->total);
    for (guint i = 0; i < metrics->rows->len; i++)
        metrics_mark_unknown_times(profile, metrics_row_at(metrics, i));
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    g_array_unref(metrics->rows);
    g_free(metrics);
}

#define bucket_at(histogram, i) (&g_array_index((histogram)->buckets, struct profile_bucket, i))

int64_t metrics_percentile(const struct profile_histogram *histogram, double fraction)
{
    if (histogram->count == 0 || !histogram->buckets || histogram->buckets->len == 0)
        return PROFILE_UNKNOWN;
    /* The slack keeps 0.9 * 10 from being rounded up to 10. */
    int64_t rank = (int64_t)ceil(fraction * (double)histogram->count * (1 - 1e-15));
    if (rank >= histogram->count)
        return histogram->max_ns;
    if (rank <= 1)
        return histogram->min_ns;

    guint i = 0;
    for (; i + 1 < histogram->buckets->len && rank > bucket_at(histogram, i)->count; i++)
        rank -= bucket_at(histogram, i)->count;
    unsigned bucket = bucket_at(histogram, i)->bucket;
    int64_t middle = (histogram_bucket_start(bucket) + histogram_bucket_start(bucket + 1)) / 2;
    return CLAMP(middle, histogram->min_ns, histogram->max_ns);
}

void metrics_octaves(const struct profile_histogram *histogram, int64_t counts[METRICS_OCTAVES])
{
    for (int i = 0; i < METRICS_OCTAVES; i++)
        counts[i] = 0;
    for (guint i = 0; histogram->buckets && i < histogram->buckets->len; i++) {
        uint64_t start = histogram_bucket_start(bucket_at(histogram, i)->bucket);
        counts[start ? g_bit_storage(start) : 0] += bucket_at(histogram, i)->count;
    }
}
