/* Polls find a thread whether it is running or not. This tells the two apart. */
#pragma once

#include "estimate/estimator.h"

/* Gives each node its `blocked_ns`, and each cell and row the polls that found it running. */
void polls_divide(struct estimator *e);
