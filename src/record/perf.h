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
void perf_drain(struct perf *perf, void (*take)(void *self, pid_t pid, uint64_t address),
                void *self);
void perf_close(struct perf *perf);
