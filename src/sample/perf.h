/* Instruction addresses from perf_event_open, where it is allowed: finer than ticks, and optional.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum {
    PERF_PERIOD_US = 200
};

/* Covers the process from its next exec, and its descendants. NULL if it is not to be had. */
struct perf *perf_open(pid_t pid);
/* `weight` is how many periods a sample stands for. */
void perf_drain(struct perf *perf,
                void (*take)(void *self, pid_t pid, uint64_t address, uint32_t weight), void *self);
/*
 * A sample costs the program several microseconds in a virtual machine, and inherited events cannot
 * change their period. So sampling is on for only one in `stride` of the intervals between these
 * calls.
 */
void perf_pace(struct perf *perf, uint32_t stride);
void perf_close(struct perf *perf);
