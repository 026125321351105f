/*
 * The code that serves only an interpreter's events, so that samples of the instruction pointer can
 * tell their cost from the program's own work. See record/collect/event_samples.h.
 */
#pragma once

#include <stdint.h>

enum {
    MAX_DELIVERY_FUNCTIONS = 12
};

struct event_code {
    /* An address in each function that lies between the interpreter's loop and a hook; then 0. */
    uint64_t delivery[MAX_DELIVERY_FUNCTIONS];
    uint64_t adapter_start, adapter_end; /* the end is written last, and is 0 until then */
};
