/* A thread that wakes when it asked to, even while every processor is busy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Asks the scheduler for that, as far as an ordinary user may, and blocks all signals. */
void punctual_begin(void);
void punctual_sleep_until(uint64_t ns);
/* Moves the calling thread to a processor and keeps it there. False if it may use no other anyway.
 */
bool punctual_stay_on(int processor);
/* Lets it use all its processors again. */
void punctual_roam(void);
/* The same, after a move to any other than the one that it is on. A sleeper wakes where it last ran
 * unless a processor is idle, so this ends a spell of displacing the program. */
void punctual_move_away(void);
/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t punctual_now(void);
