#include "d/consumer/histogram.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    BAR_WIDTH = 40,
    FULL_BLOCK = 0x2588, /* Unicode has the narrower blocks after it, and the lower ones before */
    BLOCK_STEPS = 8,
};

/* With aggzoom, the share of the width that the longest bar takes. */
#define ZOOM 0.95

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
    struct d_histogram histogram = {.function = schema->function};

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
        /* DTrace takes what is past the limit of lquantize() to be one more than the limit. */
        int64_t value = histogram->labels[i] +
                        (histogram->function == AGGREGATE_LQUANTIZE && i + 1 == histogram->size);
        weight += difference * value;
        zeros += value ? 0 : difference;
    }
    return weight ? (weight > 0) - (weight < 0) : (zeros > 0) - (zeros < 0);
}

void d_bar_scale_add(struct d_bar_scale *scale, const struct d_options *options, int64_t count)
{
    long double size = fabsl((long double)count);
    scale->total = options->aggzoom ? fmaxl(scale->total, size * (1 / ZOOM)) : scale->total + size;
    scale->has_positives |= count > 0;
    scale->has_negatives |= count < 0;
}

static long double share_of(const struct d_bar_scale *scale, int64_t count, int whole)
{
    return count ? fabsl((long double)count) * whole / scale->total : 0;
}

static void print_blocks(GString *text, long double length)
{
    int whole = length, eighths = (length - whole) * BLOCK_STEPS;
    g_string_append_c(text, '|');
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append_unichar(text, i < whole               ? FULL_BLOCK
                                      : i == whole && eighths ? FULL_BLOCK + BLOCK_STEPS - eighths
                                                              : ' ');
}

void d_bar_print(GString *text, const struct d_options *options, const struct d_bar_scale *scale,
                 int64_t count, int64_t divisor)
{
    static const char bar[BAR_WIDTH + 1] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
    int left = !scale->has_negatives ? 0 : scale->has_positives ? BAR_WIDTH / 2 : BAR_WIDTH;
    int right = BAR_WIDTH - left;
    long double exact = share_of(scale, count, MAX(left, right));
    int length = (int)(exact + 0.5L);
    if (options->encoding == ENCODING_UTF8 && !left)
        print_blocks(text, exact);
    else
        g_string_append_printf(text, "%*.*s|%-*.*s", left, count < 0 ? length : 0, bar, right,
                               count > 0 ? length : 0, bar);
    g_string_append_printf(text, " %-9" PRId64 "\n", (int64_t)((__int128)count / divisor));
}

void d_bar_print_heading(GString *text, int label_width, const char *label)
{
    g_string_append_printf(text, "\n%*s %41s %-9s\n", label_width, label,
                           "------------- Distribution -------------", "count");
}

static struct d_bar_scale scale_of(const struct d_options *options,
                                   const struct d_histogram *histogram, const int64_t *counts)
{
    struct d_bar_scale scale = {0};
    for (size_t i = 0; i < histogram->size; i++)
        d_bar_scale_add(&scale, options, count_at(counts, i));
    return scale;
}

/* The buckets from the first that is not empty to the last. If all are, it is DTrace's choice. */
static struct d_bucket_range used_range(const struct d_histogram *histogram, const int64_t *counts)
{
    struct d_bucket_range range = D_NO_BUCKETS;
    for (size_t i = 0; i < histogram->size; i++)
        if (count_at(counts, i))
            range = (struct d_bucket_range){MIN(range.first, i), i};
    size_t bucket = histogram->function == AGGREGATE_QUANTIZE
                        ? QUANTIZE_ZERO_BUCKET
                        : histogram->function == AGGREGATE_LQUANTIZE;
    return range.first <= range.last ? range : (struct d_bucket_range){bucket, bucket};
}

/* With one empty bucket more on each side. */
static struct d_bucket_range widened(const struct d_histogram *histogram,
                                     struct d_bucket_range range)
{
    return (struct d_bucket_range){range.first - (range.first > 0),
                                   range.last + (range.last + 1 < histogram->size)};
}

struct label {
    char text[32];
};

static struct label label_of(const struct d_histogram *histogram, size_t bucket)
{
    bool is_bounded = histogram->function != AGGREGATE_QUANTIZE;
    bool below = is_bounded && !bucket, above = is_bounded && bucket + 1 == histogram->size;
    struct label label;
    g_snprintf(label.text, sizeof label.text, "%s%" PRId64,
               below   ? "< "
               : above ? ">= "
                       : "",
               histogram->labels[bucket] + below);
    return label;
}

void d_histogram_print(GString *text, const struct d_options *options,
                       const struct d_histogram *histogram, const int64_t *counts, int64_t divisor)
{
    struct d_bucket_range range = widened(histogram, used_range(histogram, counts));
    struct d_bar_scale scale = scale_of(options, histogram, counts);
    d_bar_print_heading(text, 16, "value");
    for (size_t i = range.first; i <= range.last; i++) {
        g_string_append_printf(text, "%16s ", label_of(histogram, i).text);
        d_bar_print(text, options, &scale, count_at(counts, i), divisor);
    }
}

/* lquantize() always shows all of its buckets, and quantize() shows none below a first that is 0.
 */
void d_packed_range_add(struct d_bucket_range *range, const struct d_histogram *histogram,
                        const int64_t *counts)
{
    struct d_bucket_range used = used_range(histogram, counts), shown = widened(histogram, used);
    if (histogram->function == AGGREGATE_LQUANTIZE)
        shown = (struct d_bucket_range){0, histogram->size - 1};
    else if (used.first == QUANTIZE_ZERO_BUCKET)
        shown.first = used.first;
    *range = (struct d_bucket_range){MIN(range->first, shown.first), MAX(range->last, shown.last)};
}

static int packed_label_width(const struct d_histogram *histogram, size_t bucket)
{
    if (histogram->function == AGGREGATE_LQUANTIZE)
        return bucket ? 8 : 7;
    return MAX(4, strlen(label_of(histogram, bucket).text));
}

void d_packed_print_heading(GString *text, const struct d_histogram *histogram,
                            struct d_bucket_range range, int key_width)
{
    g_autofree char *rule = g_strnfill(range.last - range.first + 1, '-');
    g_string_append_printf(text, "\n%*s %*s .%s. %-*s | count\n", key_width, key_width ? "key" : "",
                           packed_label_width(histogram, range.first), "min", rule,
                           packed_label_width(histogram, range.last), "max");
}

/* Unless `encoding` says otherwise, packed histograms are in UTF-8 on all but the oldest terminals.
 */
static bool packs_in_utf8(const struct d_options *options)
{
    static const char *const plain_terminals[] = {"dumb", "sun", "sun-color", NULL};
    const char *terminal = g_getenv("TERM");
    return options->encoding ? options->encoding == ENCODING_UTF8
                             : !terminal || !g_strv_contains(plain_terminals, terminal);
}

static gunichar packed_glyph(const struct d_bar_scale *scale, int64_t count, bool in_utf8)
{
    static const char below[] = "vvvvVV", above[BLOCK_STEPS + 1] = "__xxxxXX";
    int level =
        (int)(share_of(scale, count, count < 0 ? strlen(below) - 1 : BLOCK_STEPS - 1) + 0.5L);
    if (count <= 0)
        return count ? below[level] : ' ';
    return in_utf8 ? FULL_BLOCK - (BLOCK_STEPS - 1) + level : above[level];
}

void d_packed_print(GString *text, const struct d_options *options,
                    const struct d_histogram *histogram, struct d_bucket_range range,
                    const int64_t *counts, int64_t divisor)
{
    struct d_bar_scale scale = scale_of(options, histogram, counts);
    bool in_utf8 = packs_in_utf8(options);
    __int128 sum = 0;
    g_string_append_printf(text, " %*s :", packed_label_width(histogram, range.first),
                           label_of(histogram, range.first).text);
    for (size_t i = range.first; i <= range.last; i++) {
        g_string_append_unichar(text, packed_glyph(&scale, count_at(counts, i), in_utf8));
        sum += count_at(counts, i);
    }
    g_string_append_printf(text, ": %-*s | %" PRId64 "\n",
                           packed_label_width(histogram, range.last),
                           label_of(histogram, range.last).text, (int64_t)(sum / divisor));
}
