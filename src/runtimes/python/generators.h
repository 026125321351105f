/*
 * Keeps the latency of each generator or coroutine whose call is being timed, from its first yield
 * to its end.
 *
 * Timing a stretch costs more than a small generator's step. So once one has made many steps in
 * quick succession, most go untimed and are taken to be as long as the timed ones were. The clock
 * gives the whole time between two timed stretches, and the rest of that is suspension.
 */
#pragma once

#include <stdint.h>

/* Begins a session. */
void python_generators_prepare(void);

/* `frame` is any address that stands for a generator or coroutine while it exists. */
void python_generators_suspend(uint32_t function, const void *frame);
void python_generators_resume(uint32_t function, const void *frame);
void python_generators_finish(uint32_t function, const void *frame);
/* One that was dropped before its end may have had the same address. */
void python_generators_start(uint32_t function, const void *frame);
