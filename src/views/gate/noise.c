#include "views/gate/noise.h"

#include <math.h>

/* The kernel's usual tick, which is also the scheduler's slice and what splits user from system. */
#define TICK_NS 4e6
/* What one interrupt, or a burst of page faults, adds to a CPU time. */
#define INTERRUPTION_NS 3e5
/* What a sample is taken to stand for in a profile that holds none. */
#define USUAL_SAMPLE_NS 1e6

/* The kernel's time for the same calls varies this much with what is in its page cache. */
#define KERNEL_NOISE 0.5

/* The margin for <Total>, in standard deviations. */
#define LEAST_MARGIN 3.0
/* A row is given the margin of this share at most, as --function can choose any row at all. */
#define LEAST_SHARE 0.01

/* Of two functions, the one that has not slowed down is the guide, so the middle leans low. */
#define MIDDLE 0.4

struct noise_source noise_source_of(const struct profile *profile)
{
    g_autofree bool *sampled = g_new0(bool, profile->functions->len + 1);
    double samples = 0, sampled_ns = 0, cpu_ns = 0, overhead_ns = 0;
    for (guint i = 0; i < profile->instructions->len; i++) {
        const struct profile_instruction *instruction = profile_instruction_at(profile, i);
        samples += (double)instruction->samples;
        sampled[instruction->function] |= instruction->samples > 0;
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        cpu_ns += (double)metrics_time_of(context).cpu_ns;
        sampled_ns += sampled[context->function] ? (double)metrics_time_of(context).cpu_ns : 0;
    }
    for (guint i = 0; i < profile->runs->len; i++)
        overhead_ns += (double)MAX(profile_run_at(profile, i)->overhead_ns, 0);
    return (struct noise_source){sampled_ns > 0 ? sampled_ns / samples : USUAL_SAMPLE_NS,
                                 overhead_ns / fmax(cpu_ns, 1)};
}

double noise_of_measuring(const struct noise_source *source, enum time_kind clock,
                          const struct comparison_row *row, double ns)
{
    bool is_split = clock == TIME_USER || clock == TIME_SYS;
    bool is_sampled = row->after.estimated || row->after.calls < 0;
    double sample_ns = is_split ? TICK_NS : is_sampled ? source->sample_ns : 0;
    double jolt_ns = clock == TIME_WALL ? TICK_NS : INTERRUPTION_NS;
    /* A count of n samples has a variance of n. */
    double sampling = sqrt(sample_ns * ns + noise_square(jolt_ns)) / fmax(ns, 1);
    /* The share is squared to leave alone the many functions that make a system call in passing. */
    const struct metrics_time *time = &row->after.inclusive;
    double in_kernel = clock == TIME_USER
                           ? 0
                           : (double)time->sys_ns / fmax((double)metrics_time_get(time, clock), 1);
    return hypot(sampling, KERNEL_NOISE * noise_square(fmin(in_kernel, 1)));
}

/*
 * A profile has many small functions, and the more rows are judged, the likelier it is that one has
 * bad luck. So each row gets a part of the one chance of a false alarm, in proportion to its share.
 */
double noise_margin(double share)
{
    return sqrt(noise_square(LEAST_MARGIN) - 2 * log(fmin(fmax(share, LEAST_SHARE), 1)));
}

static int compare_references(const void *a, const void *b)
{
    double first = ((const struct noise_reference *)a)->value,
           second = ((const struct noise_reference *)b)->value;
    return (first > second) - (first < second);
}

double noise_middle(GArray *references)
{
    g_array_sort(references, compare_references);
    const struct noise_reference *reference = (const struct noise_reference *)references->data;
    double rest = 0;
    for (guint i = 0; i < references->len; i++)
        rest += MIDDLE * reference[i].weight;
    for (guint i = 1; i < references->len && (rest -= reference->weight) > 0; i++)
        reference++;
    return reference->value;
}
