/* The shared memory of `calltime flow`: one ring of events, written by all threads and read in
 * order. */
#pragma once

#include <stdint.h>

enum flow_kind {
    FLOW_ENTER,
    FLOW_RETURN,
    FLOW_RESUME,
    FLOW_SUSPEND,
    FLOW_THREAD_END,
};

struct flow_event {
    uint64_t sequence; /* its position + 1, stored last */
    uint64_t timestamp_ns;
    int64_t wall_ns, cpu_ns;  /* the thread's clocks, without calltime's cost */
    int64_t callees_ns;       /* with --min-time: see struct announcement */
    uint32_t function, depth; /* the depth likewise */
    int32_t pid, tid;
    uint8_t kind;
};

enum {
    FLOW_EVENTS = 1 << 16
};

struct flow_ring {
    _Alignas(64) uint64_t written;
    _Alignas(64) uint64_t read;
    uint32_t abandoned; /* the output has failed, so nothing more will be read */
    _Alignas(64) struct flow_event events[FLOW_EVENTS];
};
