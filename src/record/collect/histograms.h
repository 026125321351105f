/* Making the profile's histograms from the agent's. */
#pragma once

#include "record/recording.h"

/* Adds the counts of one in the segment. */
void histograms_read(struct profile_histogram *into, struct image *image,
                     const struct histogram *from);
void histograms_add_value(struct profile_histogram *into, int64_t ns);
/* Takes off an earlier state of the same histogram. */
void histograms_subtract(struct profile_histogram *from, const struct profile_histogram *earlier);
void histograms_scale(struct profile_histogram *histogram, double factor);
int64_t histograms_median(const struct profile_histogram *histogram);
void histograms_clear(struct profile_histogram *histogram);
