#include "estimate/agreement.h"

#include <math.h>

#include "estimate/histograms.h"
#include "profile/outermost.h"

enum {
    /* The cost that is taken out of a timed call is uncertain by some tens of nanoseconds. That
     * matters for calls below the first, and a reading below the second says only "short". */
    UNSURE_NS = 256,
    RESOLUTION_NS = 20,
    TICK_NS = 10000000 /* of the times in /proc */
};

/* A histogram that is within this of its total is left as it is. */
#define TOLERANCE 0.01

struct totals {
    int64_t calls, exclusive_ns, inclusive_ns;
    bool recurs;
};

static struct totals *add_up(const struct profile *profile)
{
    guint count = profile->contexts->len;
    struct totals *totals = g_new0(struct totals, profile->functions->len + 1);
    g_autofree bool *outermost = outermost_find(profile, NULL, profile->functions->len);
    g_autofree int64_t *below_ns = g_new0(int64_t, count + 1);
    for (guint i = count; i--;) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct totals *function = &totals[context->function];
        int64_t inclusive_ns = below_ns[i] + context->wall_ns;
        below_ns[MIN(context->parent, count)] += inclusive_ns;
        function->calls += MAX(context->calls, 0);
        function->exclusive_ns += context->wall_ns;
        function->inclusive_ns += outermost[i] ? inclusive_ns : 0;
        function->recurs |= !outermost[i];
    }
    return totals;
}

static void scale_to(struct profile_histogram *histogram, int64_t total_ns)
{
    double before = (double)histogram->sum_ns;
    if (before > 0 && fabs((double)total_ns - before) > before * TOLERANCE)
        histograms_scale(histogram, (double)total_ns / before);
}

/* No call takes no time. One that the clock could not resolve is taken to be an average one. */
static void replace_zeros(struct profile_histogram *histogram, int64_t mean_ns)
{
    struct profile_histogram zeros = histograms_take_below(histogram, 1);
    if (zeros.count)
        histograms_add_value(histogram, CLAMP(mean_ns, 1, RESOLUTION_NS), (uint64_t)zeros.count);
    profile_histogram_clear(&zeros);
}

/*
 * Where only some calls were timed, those may have missed a tail that the total has, or have met
 * one by chance. So the total corrects only the shortest, and only where they alone exceed it.
 */
static void fit(struct profile_histogram *histogram, int64_t total_ns, bool has_every_call)
{
    if (histogram->min_ns < UNSURE_NS) {
        struct profile_histogram unsure = histograms_take_below(histogram, UNSURE_NS);
        int64_t left_ns = total_ns - histogram->sum_ns;
        if (has_every_call && unsure.sum_ns >= histogram->sum_ns && left_ns > 0)
            scale_to(&unsure, left_ns);
        else if (unsure.sum_ns > total_ns)
            scale_to(&unsure, total_ns);
        histograms_move(histogram, &unsure);
    }
    if (has_every_call)
        scale_to(histogram, total_ns);
}

static void limit(struct profile_histogram *histogram, int64_t longest_ns)
{
    if (histogram->max_ns <= longest_ns)
        return;
    struct profile_histogram shorter = histograms_take_below(histogram, (uint64_t)longest_ns + 1);
    if (histogram->count)
        histograms_add_value(&shorter, longest_ns, (uint64_t)histogram->count);
    profile_histogram_clear(histogram);
    *histogram = shorter;
    histogram->max_ns = MIN(histogram->max_ns, longest_ns);
    histogram->min_ns = MIN(histogram->min_ns, longest_ns);
}

/* `adds_up` is whether the calls' latencies should add up to the total, as nested ones do not. */
static void reconcile(struct profile_histogram *histogram, const struct profile_function *function,
                      const struct totals *totals, int64_t total_ns, bool adds_up)
{
    if (!histogram->count)
        return;
    /* A partial call may have added to the total and not to the histogram. */
    bool is_whole = adds_up && totals->calls && !function->partial_calls;
    bool has_every_call = function->timed_calls >= totals->calls;
    if (is_whole)
        histograms_recount(histogram, totals->calls);
    int64_t usual_ns = (adds_up ? total_ns : totals->exclusive_ns) / MAX(totals->calls, 1);
    replace_zeros(histogram, usual_ns);
    if (is_whole || (adds_up && histogram->sum_ns > total_ns))
        fit(histogram, total_ns, has_every_call);
    replace_zeros(histogram, 1); /* which scaling down can make */
    limit(histogram, total_ns);
    if (is_whole)
        histogram->sum_ns =
            llround((double)total_ns * (double)histogram->count / (double)totals->calls);
    int64_t mean_ns = MIN(histogram->sum_ns / histogram->count, total_ns);
    histogram->min_ns = MIN(histogram->min_ns, MAX(mean_ns, 1));
    histogram->max_ns = MAX(histogram->max_ns, mean_ns);
}

static int64_t scaled(int64_t ns, double factor)
{
    return llround((double)ns * factor);
}

/* `factors` has, for each function, the one by which its longest latency has changed. */
static void scale_slow_calls(struct profile *profile, const double *factors)
{
    g_autofree double *of_call = g_new(double, profile->slow_calls->len + 1);
    for (guint i = 0; i < profile->slow_calls->len; i++) {
        struct profile_slow_call *call = profile_slow_call_at(profile, i);
        uint32_t function = profile_context_at(profile, call->context)->function;
        int64_t wall_ns = MIN(scaled(call->wall_ns, factors[function]),
                              profile_function_at(profile, function)->inclusive.max_ns);
        of_call[i] = (double)wall_ns / (double)MAX(call->wall_ns, 1);
        call->wall_ns = wall_ns;
        call->cpu_ns = MIN(call->cpu_ns, wall_ns);
    }
    for (guint i = 0; i < profile->slow_parts->len; i++) {
        struct profile_slow_part *part = profile_slow_part_at(profile, i);
        part->wall_ns = (int64_t)((double)part->wall_ns * of_call[part->call]);
    }
}

static void reconcile_latencies(struct profile *profile)
{
    g_autofree struct totals *all = add_up(profile);
    g_autofree double *factors = g_new(double, profile->functions->len + 1);
    for (guint i = 0; i < profile->functions->len; i++) {
        struct profile_function *function = profile_function_at(profile, i);
        const struct totals *totals = &all[i];
        int64_t longest_ns = function->inclusive.max_ns;
        reconcile(&function->inclusive, function, totals, totals->inclusive_ns, !totals->recurs);
        reconcile(&function->exclusive, function, totals, totals->exclusive_ns, true);
        factors[i] = (double)function->inclusive.max_ns / (double)MAX(longest_ns, 1);
    }
    scale_slow_calls(profile, factors);
}

/*
 * The kernel splits CPU time into user and system time by its ticks, and that split is the one that
 * `time` shows. An excess on one side goes to the other, and what still does not fit was not spent
 * on a processor. The kernel counts a child only once it has been waited for, so where there are
 * several processes a larger total proves nothing.
 */
static void fit_to_kernel(struct profile *profile)
{
    struct profile_run *run = profile_run_at(profile, 0);
    int64_t user_ns = 0, sys_ns = 0;
    for (guint i = 0; i < profile->contexts->len; i++) {
        user_ns += profile_context_at(profile, i)->user_ns;
        sys_ns += profile_context_at(profile, i)->sys_ns;
    }
    /* Of a process that is still running, the kernel tells only whole ticks. */
    if (run->user_ns % TICK_NS == 0 && run->sys_ns % TICK_NS == 0) {
        run->user_ns = CLAMP(user_ns, run->user_ns, run->user_ns + TICK_NS);
        run->sys_ns = CLAMP(sys_ns, run->sys_ns, run->sys_ns + TICK_NS);
    }
    int64_t kernel_ns = run->user_ns + run->sys_ns;
    bool has_children = false;
    for (guint i = 1; i < profile->processes->len; i++)
        has_children |= profile_process_at(profile, i)->pid != profile_process_at(profile, 0)->pid;
    if (kernel_ns <= 0 || (user_ns <= run->user_ns && sys_ns <= run->sys_ns) ||
        (has_children && user_ns + sys_ns > kernel_ns))
        return;

    double kept = MIN((double)kernel_ns / (double)(user_ns + sys_ns), 1);
    double to_user = MAX(1 - (double)run->sys_ns / ((double)MAX(sys_ns, 1) * kept), 0);
    double to_sys = MAX(1 - (double)run->user_ns / ((double)MAX(user_ns, 1) * kept), 0);
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context *context = profile_context_at(profile, i);
        double user = (double)context->user_ns * kept, sys = (double)context->sys_ns * kept;
        context->user_ns = (int64_t)(user * (1 - to_sys) + sys * to_user);
        context->sys_ns = (int64_t)(sys * (1 - to_user) + user * to_sys);
    }
}

void agreement_enforce(struct profile *profile)
{
    fit_to_kernel(profile);
    reconcile_latencies(profile);
}
