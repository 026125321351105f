/* The buckets of quantize(), lquantize() and llquantize(): their labels, and their drawing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "d/compiler/options.h"
#include "d/vm/layout.h"

struct d_histogram {
    int64_t *labels; /* the least value of each bucket; for the first of a bounded one, 1 less */
    size_t size;
    enum script_function function;
};

/* Empty if the function makes no histogram. The caller frees the labels. */
struct d_histogram d_histogram_of(const struct script_schema *schema);

/* By the sum of label times count, and then by the count of zeros. NULL counts are all 0. */
int d_histogram_compare(const struct d_histogram *histogram, const int64_t *left,
                        const int64_t *right);

/* What the bars of one chart are drawn against. It starts as zeros, and is given every count. */
struct d_bar_scale {
    long double total; /* the count that would fill a bar */
    bool has_positives, has_negatives;
};

void d_bar_scale_add(struct d_bar_scale *scale, const struct d_options *options, int64_t count);
/* The bar, then the count divided by `divisor`, then a newline. */
void d_bar_print(GString *text, const struct d_options *options, const struct d_bar_scale *scale,
                 int64_t count, int64_t divisor);
void d_bar_print_heading(GString *text, int label_width, const char *label);

void d_histogram_print(GString *text, const struct d_options *options,
                       const struct d_histogram *histogram, const int64_t *counts, int64_t divisor);

/* With aggpack a histogram is one line, and all those of an aggregation show the same buckets. */
struct d_bucket_range {
    size_t first, last;
};

#define D_NO_BUCKETS ((struct d_bucket_range){SIZE_MAX, 0})

void d_packed_range_add(struct d_bucket_range *range, const struct d_histogram *histogram,
                        const int64_t *counts);
void d_packed_print_heading(GString *text, const struct d_histogram *histogram,
                            struct d_bucket_range range, int key_width);
void d_packed_print(GString *text, const struct d_options *options,
                    const struct d_histogram *histogram, struct d_bucket_range range,
                    const int64_t *counts, int64_t divisor);
