/* What a look at a running thread can tell, for the search in long_calls.c. Nodes go by their
 * segment offsets. */
#pragma once

#include "process/segment_reader.h"

enum {
    LOOKOUT_MAX_DEPTH = 4096,
    /* Looks that are further apart than this have come late. */
    PUNCTUAL_GAP_NS = LONG_CALL_NS,
    /* The quick calls at the edge of a long span last at most about this. */
    SPAN_EDGE_NS = 50000
};

/* The thread's clocks at one moment. */
struct look {
    uint64_t at_ns;
    uint64_t left_out_ns; /* calltime's time so far, and `stopped_ns` */
    uint64_t stopped_ns, off_cpu_ns;
    uint64_t span_start_ns;
    bool is_end; /* it is no look, but the end of what is measured */
};

enum timing {
    TIMING_UNKNOWN,
    TIMING_TIMED,
    TIMING_UNTIMED,
    TIMING_PARTIAL /* it has no latency */
};

struct lookout {
    const struct segment_reader *reader;
    const struct thread *thread;
    const struct process *process; /* or NULL */
    uint64_t since_ns;             /* what came before is not measured */
    struct look last;
    uint64_t spans_seen, long_spans_seen;
};

struct look lookout_read_clocks(const struct lookout *lookout, uint64_t now);
/* Without the time that is left out. */
uint64_t look_time_between(const struct look *from, const struct look *to);

/* The innermost node that is no pair, since a pair's parent is only one of its callers; or 0. */
uint32_t lookout_top_node(const struct lookout *lookout);
/* How often a node has been entered. It may wrap around. */
uint32_t lookout_count_of(const struct lookout *lookout, const struct node *node);
/* Of a node's open call. */
enum timing lookout_timing_of(const struct lookout *lookout, uint32_t node);
/* Whether a node is another, or is below it. */
bool lookout_is_under(const struct lookout *lookout, uint32_t at, uint32_t other);

/* The long span that holds a moment, if the agent still has it. */
bool lookout_find_span(const struct lookout *lookout, uint64_t at_ns, struct long_span *span);
bool lookout_long_spans_are_rare(const struct lookout *lookout);
