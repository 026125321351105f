/* The clock that calltime shares with its agents, so that their times can be compared. */
#pragma once

#include "segment/segment.h"

/* Measures the cycle counter against CLOCK_MONOTONIC. The scale is zero if the counter is unfit. */
struct clock_scale clock_measure(void);
/* In nanoseconds. */
uint64_t clock_now(const struct clock_scale *scale);
