#include "estimate/histograms.h"

#include <math.h>

/* More than any run can reach, and little enough that sums do not overflow. */
#define MAX_COUNT (1LL << 44)
#define MAX_NS    (1LL << 52)

static struct profile_bucket *bucket_at(const struct profile_histogram *histogram, guint i)
{
    return &g_array_index(histogram->buckets, struct profile_bucket, i);
}

static guint bucket_count(const struct profile_histogram *histogram)
{
    return histogram->buckets ? histogram->buckets->len : 0;
}

static int64_t middle(uint32_t bucket)
{
    return (int64_t)(histogram_bucket_start(bucket) + histogram_bucket_start(bucket + 1) - 1) / 2;
}

static GArray *buckets_new(const struct profile_bucket *buckets, guint count)
{
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *buckets), buckets, count);
}

/* Buckets come in ascending order. */
static void append(struct profile_histogram *histogram, uint32_t bucket, int64_t count)
{
    guint used = bucket_count(histogram);
    if (!histogram->buckets)
        histogram->buckets = g_array_new(FALSE, FALSE, sizeof(struct profile_bucket));
    if (used && bucket_at(histogram, used - 1)->bucket == bucket)
        bucket_at(histogram, used - 1)->count += count;
    else
        g_array_append_vals(histogram->buckets, &(struct profile_bucket){bucket, count}, 1);
    histogram->count += count;
}

/* Keeps the extremes inside the first and the last bucket. */
static void set_summary(struct profile_histogram *histogram, uint64_t sum, uint64_t min,
                        uint64_t max)
{
    if (!histogram->count)
        return;
    uint32_t first = bucket_at(histogram, 0)->bucket;
    uint32_t last = bucket_at(histogram, bucket_count(histogram) - 1)->bucket;
    histogram->sum_ns = (int64_t)MIN(sum, MAX_NS);
    histogram->min_ns =
        (int64_t)CLAMP(min, histogram_bucket_start(first), histogram_bucket_start(first + 1) - 1);
    histogram->max_ns =
        (int64_t)CLAMP(max, histogram_bucket_start(last), histogram_bucket_start(last + 1) - 1);
    histogram->min_ns = MIN(histogram->min_ns, histogram->max_ns);
}

void histograms_move(struct profile_histogram *into, struct profile_histogram *from)
{
    if (!into->buckets) {
        *into = *from;
        *from = (struct profile_histogram){0};
        return;
    }
    profile_histogram_absorb(into, from);
    profile_histogram_clear(from);
}

bool histograms_read(struct profile_histogram *into, const struct histogram *from,
                     const uint64_t *const octaves[HISTOGRAM_OCTAVES])
{
    bool sound = true;
    struct profile_histogram copy = {0};
    struct profile_bucket buckets[HISTOGRAM_BUCKETS];
    guint used = 0;
    for (uint32_t octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
        const uint64_t *counts = octaves[octave];
        for (uint32_t step = 0; counts && step < HISTOGRAM_STEPS; step++) {
            uint64_t count = counts[step];
            sound &= count < MAX_COUNT;
            count = count < MAX_COUNT ? count : 0;
            buckets[used] =
                (struct profile_bucket){octave * HISTOGRAM_STEPS + step, (int64_t)count};
            used += count > 0;
            copy.count += (int64_t)count;
        }
    }
    if (used)
        copy.buckets = buckets_new(buckets, used);
    set_summary(&copy, from->sum_ns, from->min_ns, from->max_ns);
    histograms_move(into, &copy);
    return sound;
}

void histograms_add_value(struct profile_histogram *into, int64_t ns, uint64_t weight)
{
    struct profile_histogram one = {0};
    uint64_t value = (uint64_t)CLAMP(ns, 0, MAX_NS);
    append(&one, histogram_bucket(value), (int64_t)weight);
    set_summary(&one, value * weight, value, value);
    histograms_move(into, &one);
}

void histograms_subtract(struct profile_histogram *from, const struct profile_histogram *earlier)
{
    struct profile_histogram rest = {0};
    for (guint i = 0, j = 0; i < bucket_count(from); i++) {
        struct profile_bucket bucket = *bucket_at(from, i);
        if (j < bucket_count(earlier) && bucket_at(earlier, j)->bucket == bucket.bucket)
            bucket.count -= bucket_at(earlier, j++)->count;
        if (bucket.count > 0)
            append(&rest, bucket.bucket, bucket.count);
    }
    set_summary(&rest, (uint64_t)MAX(from->sum_ns - earlier->sum_ns, 0), (uint64_t)from->min_ns,
                (uint64_t)from->max_ns);
    profile_histogram_clear(from);
    *from = rest;
}

/* Scaling keeps the buckets' order and can only join them, so it is done in place. */
void histograms_scale(struct profile_histogram *histogram, double factor)
{
    guint kept = 0;
    for (guint i = 0; i < bucket_count(histogram); i++) {
        struct profile_bucket bucket = *bucket_at(histogram, i);
        int64_t value = CLAMP(middle(bucket.bucket), histogram->min_ns, histogram->max_ns);
        if (histogram->count == 1)
            value = histogram->sum_ns;
        bucket.bucket = histogram_bucket((uint64_t)((double)value * factor));
        if (kept && bucket_at(histogram, kept - 1)->bucket == bucket.bucket)
            bucket_at(histogram, kept - 1)->count += bucket.count;
        else
            *bucket_at(histogram, kept++) = bucket;
    }
    if (kept < bucket_count(histogram))
        g_array_set_size(histogram->buckets, kept);
    set_summary(histogram, (uint64_t)((double)histogram->sum_ns * factor),
                (uint64_t)((double)histogram->min_ns * factor),
                (uint64_t)((double)histogram->max_ns * factor));
}

struct profile_histogram histograms_take_below(struct profile_histogram *from, uint64_t ns)
{
    struct profile_histogram parts[2] = {0}, whole = *from;
    guint count = bucket_count(from);
    if (!count || histogram_bucket_start(bucket_at(from, 0)->bucket) >= ns)
        return parts[0];
    *from = parts[0];
    if (histogram_bucket_start(bucket_at(&whole, count - 1)->bucket) < ns)
        return whole;

    double sums[2] = {0};
    guint below = 0;
    for (guint i = 0; i < count; i++) {
        const struct profile_bucket *bucket = bucket_at(&whole, i);
        bool is_above = histogram_bucket_start(bucket->bucket) >= ns;
        below += !is_above;
        parts[is_above].count += bucket->count;
        sums[is_above] += (double)middle(bucket->bucket) * (double)bucket->count;
    }
    parts[1].buckets = buckets_new(bucket_at(&whole, below), count - below);
    parts[0].buckets = g_array_set_size(whole.buckets, below);
    uint64_t below_ns = (uint64_t)((double)whole.sum_ns * (sums[0] / (sums[0] + sums[1])));
    set_summary(&parts[0], below_ns, (uint64_t)whole.min_ns, UINT64_MAX);
    set_summary(&parts[1], (uint64_t)whole.sum_ns - below_ns, 0, (uint64_t)whole.max_ns);
    *from = parts[1];
    return parts[0];
}

void histograms_recount(struct profile_histogram *histogram, int64_t count)
{
    int64_t buckets = bucket_count(histogram), before = histogram->count, seen = 0, given = 0;
    if (!buckets || count < buckets || count == before)
        return;
    /* Each bucket keeps one call, and the others are dealt out by a running sum. */
    for (guint i = 0; i < buckets; i++) {
        seen += before > buckets ? bucket_at(histogram, i)->count - 1 : 1;
        int64_t due = llround((double)(count - buckets) * (double)seen /
                              (double)(before > buckets ? before - buckets : buckets));
        bucket_at(histogram, i)->count = 1 + due - given;
        given = due;
    }
    histogram->count = count;
    histogram->sum_ns = llround((double)histogram->sum_ns * (double)count / (double)before);
}

int64_t histograms_median(const struct profile_histogram *histogram)
{
    int64_t below = 0;
    for (guint i = 0; i < bucket_count(histogram); i++)
        if ((below += bucket_at(histogram, i)->count) * 2 >= histogram->count)
            return middle(bucket_at(histogram, i)->bucket);
    return 0;
}
