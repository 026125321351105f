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
    /* Raising an event also takes time in code that the program uses, which no address tells from
     * its other work. It is taken to cost this much of the delivery again. */
    uint32_t raising_percent;
    /* An address in the loop itself, or in each part if a compiler has made a hot and a cold one.
     */
    uint64_t loop[2];
    uint32_t loop_slowdown_percent;      /* of the time there, where hooks slow every instruction */
    uint64_t adapter_start, adapter_end; /* the end is written last, and is 0 until then */
};
