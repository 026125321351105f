/* What calltime's calibration says that each node's calls have cost. */
#pragma once

#include "estimate/estimator.h"

/* Fills in the costs of the cells, and `has_sampled_costs`. */
void costs_add(struct estimator *e);
