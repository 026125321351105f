/* Making the profile's histograms from the agent's. */
#pragma once

#include "profile/profile.h"
#include "segment/segment.h"

/* Adds one of the agent's. `octaves` has the counts of each octave, or NULL. Returns false if a
 * count was too large to be true. */
bool histograms_read(struct profile_histogram *into, const struct histogram *from,
                     const uint64_t *const octaves[HISTOGRAM_OCTAVES]);
void histograms_add_value(struct profile_histogram *into, int64_t ns, uint64_t weight);
/* Takes off an earlier state of the same histogram. */
void histograms_subtract(struct profile_histogram *from, const struct profile_histogram *earlier);
void histograms_scale(struct profile_histogram *histogram, double factor);
/* Moves the buckets that start below `ns` out into a histogram of their own. */
struct profile_histogram histograms_take_below(struct profile_histogram *from, uint64_t ns);
/* Adds `from` to `into`, and clears it. */
void histograms_move(struct profile_histogram *into, struct profile_histogram *from);
/* Scales the counts so that they add up to `count`, but empties no bucket. */
void histograms_recount(struct profile_histogram *histogram, int64_t count);
int64_t histograms_median(const struct profile_histogram *histogram);
