/* Corrects the first guess by the samples of the instruction pointer. */
#pragma once

#include "estimate/estimator.h"

/* Changes the nodes' `cpu_ns` and the rows' overheads, and keeps each group's total. */
void fitting_run(struct estimator *e);
