/*
 * The recorder finds long untimed calls by looking at each thread's path of calls again and again:
 * see sample/long_calls.c. While it gets no processor, the thread looks at itself at the ends of
 * its spans, and logs what it sees. The log is a ring of words:
 *
 *     ... | struct logged_look | struct look_step | ... | the words of this entry | ...
 *
 * The last word lets a reader that has been overtaken find the entries that are still whole.
 */
#pragma once

#include <stdint.h>

enum {
    LOOK_LOG_WORDS = 4000,
    MAX_LOOK_STEPS = 256
};

struct look_log {
    uint64_t written; /* how many words there have been */
    uint64_t words[LOOK_LOG_WORDS];
};

/* A look at the moment when a span ended. The clocks are those of struct thread. */
struct logged_look {
    uint64_t span_start_ns, span_end_ns;
    uint64_t left_out_ns; /* own_work_ns and cost */
    uint64_t stopped_ns, off_cpu_ns;
    uint64_t span_off_cpu_ns;
    uint32_t top;        /* the innermost node that is no pair, as a segment offset */
    uint32_t steady_top; /* the innermost that was on the path for the whole span */
};

/* One node of the path that is not recursive. The innermost comes first. */
struct look_step {
    /* Nodes are aligned, so the lowest bits of the offset hold FRAME_TIMED and FRAME_PARTIAL. */
    uint32_t node_and_flags;
    uint32_t count; /* of its calls and resumes, which may wrap around */
};

enum {
    LOOK_STEP_FLAGS = 15,
    LOGGED_LOOK_WORDS = sizeof(struct logged_look) / sizeof(uint64_t),
    MAX_LOOK_WORDS = LOGGED_LOOK_WORDS + MAX_LOOK_STEPS + 1
};
