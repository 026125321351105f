/* How slowly the processor ran, against the moment of calibration. See agent/calls/pace.h. */
#pragma once

#include <stdint.h>

enum {
    PACE_ONE = 1024
};

struct paces {
    uint64_t sum, count;
};
