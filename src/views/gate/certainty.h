/* Tells a real growth in time from the noise of sampling and of a busy machine. */
#pragma once

#include "views/gate/noise.h"

typedef struct certainty certainty_t;

/* `nodes` is the paired tree of the column, which is a time. The arguments must outlast the result.
 */
struct certainty *certainty_new(const struct comparison *comparison, const GArray *nodes,
                                enum column_id column,
                                const struct noise_source sources[COMPARISON_SIDES]);
/*
 * If one of the comparison's `all_rows`, or <Total> for PROFILE_NONE, has certainly grown by more
 * than `limit`, returns that growth as a percentage, with the noise taken out. Otherwise returns
 * NAN.
 */
double certainty_growth(const struct certainty *certainty, uint32_t row, double limit);
/* How much longer the same work took in the new profile, as a factor. It is 1 if that is unknown.
 */
double certainty_slowdown(const struct certainty *certainty);
void certainty_free(struct certainty *certainty);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(certainty_t, certainty_free)
