#include "d/consumer/histogram.h"

#include <inttypes.h>
#include <math.h>

enum {
    BAR_WIDTH = 40
};

static void add_label(GArray *labels, int64_t label)
{
    g_array_append_val(labels, label);
}

static void label_log_linear(GArray *labels, const struct script_scale *scale)
{
    int64_t start = 1;
    for (int64_t magnitude = 0; magnitude < scale->low; magnitude++)
        start *= scale->factor;
    add_label(labels, start - 1);
    for (int64_t magnitude = scale->low; magnitude <= scale->high; magnitude++) {
        int64_t end = start * scale->factor, width = script_llquantize_width(scale, end);
        for (int64_t steps = (end - start) / width, i = 0; i < steps; i++)
            add_label(labels, start + i * width);
        start = end;
    }
    add_label(labels, start);
}

struct d_histogram d_histogram_of(const struct script_schema *schema)
{
    const struct script_scale *scale = &schema->scale;
    g_autoptr(GArray) labels = g_array_new(false, false, sizeof(int64_t));
    struct d_histogram histogram = {.is_bounded = schema->function != AGGREGATE_QUANTIZE};

    if (schema->function == AGGREGATE_QUANTIZE) {
        for (int i = -QUANTIZE_ZERO_BUCKET; i <= QUANTIZE_ZERO_BUCKET; i++)
            add_label(labels, i ? (i < 0 ? -1 : 1) * (INT64_C(1) << (ABS(i) - 1)) : 0);
    } else if (schema->function == AGGREGATE_LQUANTIZE) {
        add_label(labels, scale->low - 1);
        for (int64_t label = scale->low; label <= scale->high; label += scale->step)
            add_label(labels, label);
    } else if (schema->function == AGGREGATE_LLQUANTIZE) {
        label_log_linear(labels, scale);
    }
    histogram.labels = g_array_steal(labels, &histogram.size);
    return histogram;
}

static int64_t count_at(const int64_t *counts, size_t bucket)
{
    return counts ? counts[bucket] : 0;
}

int d_histogram_compare(const struct d_histogram *histogram, const int64_t *left,
                        const int64_t *right)
{
    long double weight = 0, zeros = 0;
    for (size_t i = 0; i < histogram->size; i++) {
        if (count_at(left, i) == count_at(right, i))
            continue;
        long double difference = (long double)count_at(left, i) - count_at(right, i);
        weight += difference * histogram->labels[i];
        zeros += histogram->labels[i] ? 0 : difference;
    }
    return weight ? (weight > 0) - (weight < 0) : (zeros > 0) - (zeros < 0);
}

struct extent {
    size_t first, last;
    long double total;
    bool positives, negatives;
};

/* One empty row is shown on each side. */
static struct extent extent_of(const struct d_histogram *histogram, const int64_t *counts)
{
    size_t middle = histogram->is_bounded ? 1 : QUANTIZE_ZERO_BUCKET;
    struct extent extent = {.first = middle, .last = middle};
    for (size_t i = 0; i < histogram->size; i++) {
        int64_t count = count_at(counts, i);
        if (!count)
            continue;
        extent.first = extent.total ? extent.first : i;
        extent.last = i;
        extent.total += fabsl((long double)count);
        extent.positives |= count > 0;
        extent.negatives |= count < 0;
    }
    extent.first -= extent.first > 0;
    extent.last += extent.last + 1 < histogram->size;
    return extent;
}

static void print_label(GString *text, const struct d_histogram *histogram, size_t bucket)
{
    bool below = histogram->is_bounded && !bucket;
    bool above = histogram->is_bounded && bucket + 1 == histogram->size;
    char label[32];
    g_snprintf(label, sizeof label, "%s%" PRId64,
               below   ? "< "
               : above ? ">= "
                       : "",
               histogram->labels[bucket] + below);
    g_string_append_printf(text, "%16s ", label);
}

static void print_bar(GString *text, const struct extent *extent, int64_t count)
{
    static const char bar[BAR_WIDTH + 1] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
    int left = !extent->negatives ? 0 : extent->positives ? BAR_WIDTH / 2 : BAR_WIDTH;
    int right = BAR_WIDTH - left;
    int length =
        count ? (int)(fabsl((long double)count) * MAX(left, right) / extent->total + 0.5L) : 0;
    g_string_append_printf(text, "%*.*s|%-*.*s", left, count < 0 ? length : 0, bar, right,
                           count > 0 ? length : 0, bar);
}

void d_histogram_print(GString *text, const struct d_histogram *histogram, const int64_t *counts,
                       int64_t divisor)
{
    struct extent extent = extent_of(histogram, counts);
    g_string_append_printf(text, "\n%16s %41s %-9s\n", "value",
                           "------------- Distribution -------------", "count");
    for (size_t i = extent.first; i <= extent.last; i++) {
        print_label(text, histogram, i);
        print_bar(text, &extent, count_at(counts, i));
        g_string_append_printf(text, " %-9" PRId64 "\n",
                               (int64_t)((__int128)count_at(counts, i) / divisor));
    }
}
