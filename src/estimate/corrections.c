#include "estimate/corrections.h"

#include <math.h>

/* How many samples it takes to trust a function's own share of counting over the whole run's. */
enum {
    COUNTING_PRIOR_SAMPLES = 8
};
/* How many it takes, of the run and of a function, for them to get half their full weight. */
enum {
    RUN_PRIOR_SAMPLES = 300,
    FUNCTION_PRIOR_SAMPLES = 2
};

#define FULL_WEIGHT 0.3

static struct profile_context *context_at(const GArray *contexts, guint i)
{
    return &g_array_index(contexts, struct profile_context, i);
}

/* Returns how much was added. */
static int64_t scale(struct profile_context *context, double user_factor, double sys_factor)
{
    int64_t before = context->user_ns + context->sys_ns;
    context->user_ns = llround((double)context->user_ns * user_factor);
    context->sys_ns = llround((double)context->sys_ns * sys_factor);
    context->wall_ns += context->user_ns + context->sys_ns - before;
    return context->user_ns + context->sys_ns - before;
}

/* Instruction counters run outside hooks. Samples say what share of each function they took. */
static double take_out_counting(GArray *contexts, struct function_samples *functions, guint count)
{
    double taken_out = 0, all = 0, own = 0;
    for (guint i = 0; i < count; i++) {
        const struct function_samples *function = &functions[i];
        own += (double)function->own_samples;
        all += (double)(function->samples + function->own_samples);
    }
    for (guint i = 0; own > 0 && i < contexts->len; i++) {
        struct function_samples *function = &functions[context_at(contexts, i)->function];
        double share = ((double)function->own_samples + COUNTING_PRIOR_SAMPLES * own / all) /
                       (double)(function->samples + function->own_samples + COUNTING_PRIOR_SAMPLES);
        int64_t cost = -scale(context_at(contexts, i), 1 - share, 1);
        taken_out += (double)cost;
        function->estimated |= cost > context_at(contexts, i)->wall_ns / 20;
    }
    return taken_out;
}

/*
 * Where a mispredicted or cold call is paid for, the current node is still the caller, while the
 * instruction pointer is already in the callee. The two kinds of sample err in opposite ways, so
 * the estimated functions' time is shared out again by a mean of both. Its sum stays as it was.
 */
static void blend_estimates(GArray *contexts, const struct function_samples *functions, guint count)
{
    g_autofree double *cpu = g_new0(double, count + 1);
    g_autofree double *blended = g_new0(double, count + 1);
    double all_cpu = 0, all_samples = 0, all_blended = 0;

    for (guint i = 0; i < contexts->len; i++) {
        const struct profile_context *context = context_at(contexts, i);
        if (functions[context->function].estimated && functions[context->function].has_code)
            cpu[context->function] += (double)(context->user_ns + context->sys_ns);
    }
    for (guint i = 0; i < count; i++) {
        all_cpu += cpu[i];
        all_samples += cpu[i] > 0 ? (double)functions[i].samples : 0;
    }
    for (guint i = 0; all_samples > 0 && i < count; i++) {
        double expected = all_samples * cpu[i] / all_cpu;
        double seen = cpu[i] > 0 ? (double)functions[i].samples : 0;
        double evidence = (expected + seen) / 2;
        double weight = FULL_WEIGHT * all_samples / (all_samples + RUN_PRIOR_SAMPLES) * evidence /
                        (evidence + FUNCTION_PRIOR_SAMPLES);
        all_blended += blended[i] = expected + weight * (seen - expected);
    }
    for (guint i = 0; all_blended > 0 && i < contexts->len; i++) {
        uint32_t function = context_at(contexts, i)->function;
        double factor =
            cpu[function] > 0 ? all_cpu * blended[function] / all_blended / cpu[function] : 1;
        scale(context_at(contexts, i), factor, factor);
    }
}

double corrections_apply(GArray *contexts, struct function_samples *functions, guint count,
                         bool counted_instructions)
{
    double cost = counted_instructions ? take_out_counting(contexts, functions, count) : 0;
    blend_estimates(contexts, functions, count);
    return cost;
}
