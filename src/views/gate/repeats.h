/* Judges a time by its scatter over the runs of two merged profiles. */
#pragma once

#include "views/gate/noise.h"

typedef struct repeats repeats_t;

/*
 * Returns NULL if a side has too few runs, or if the column is not a time that adds up.
 * `references` (struct noise_reference) are the functions that tell the machine's speed.
 */
struct repeats *repeats_new(const struct comparison *comparison, enum column_id column,
                            const struct noise_source sources[COMPARISON_SIDES],
                            const GArray *references);
/*
 * The growth of one of the comparison's `all_rows`, or of <Total>, as a percentage, if the runs
 * show for certain that it grew by more than `limit`. Otherwise NAN. `share` is the row's of the
 * total.
 */
double repeats_certain_growth(const struct repeats *repeats, uint32_t row, double share,
                              double limit);
/* Whether a row's least time in a new run is more than `limit` percent above its least in an old.
 */
bool repeats_fastest_grew(const struct repeats *repeats, uint32_t row, double limit);
void repeats_free(struct repeats *repeats);
