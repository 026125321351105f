/* Samples user time with perf_event_open, which is finer than ticks but may be forbidden. */
#pragma once

#include <stdbool.h>

#include "sample/source.h"

enum {
    PERF_PERIOD_US = 200
};

/* Covers the process from its next exec, and its descendants. Returns NULL if the kernel refuses.
 * `sparse` starts at a lower rate, for a recording whose times do not rest on samples. */
struct sample_source *perf_open(pid_t pid, bool sparse);
