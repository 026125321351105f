/* A thread that wakes when it asked to, even while every processor is busy. */
#pragma once

#include <stdint.h>

/* Asks the scheduler for that, as far as an ordinary user may, and blocks all signals. */
void punctual_begin(void);
void punctual_sleep_until(uint64_t ns);
/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t punctual_now(void);
