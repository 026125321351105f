/* The buckets of quantize(), lquantize() and llquantize(): their labels, and their drawing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "d/vm/layout.h"

struct d_histogram {
    int64_t *labels; /* the least value of each bucket; for the first of a bounded one, 1 less */
    size_t size;
    bool is_bounded; /* its ends are "< low" and ">= high" */
};

/* Empty if the function makes no histogram. The caller frees the labels. */
struct d_histogram d_histogram_of(const struct script_schema *schema);

/* By the sum of label times count, and then by the count of zeros. NULL counts are all 0. */
int d_histogram_compare(const struct d_histogram *histogram, const int64_t *left,
                        const int64_t *right);
void d_histogram_print(GString *text, const struct d_histogram *histogram, const int64_t *counts,
                       int64_t divisor);
