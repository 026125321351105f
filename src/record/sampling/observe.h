/* Turns what is seen of the threads into time in their accounts. */
#pragma once

#include "record/sampling/discovery.h"

enum {
    OBSERVE_STACK_BYTES = 48 << 10
};

struct observer {
    struct followed *followed;
    struct discovery *discovery;
    bool warming_up; /* nothing is kept */
    GArray *frames;  /* of the latest walk */
    bool was_whole;
    const struct scheduling *preempted; /* a thread that the latest poll found so, or NULL */
    unsigned preemptions;
    uint8_t stack[OBSERVE_STACK_BYTES];
};

/* For the options of the sources that are drained here. */
void observe_event(void *self, const struct sample_event *event);
/* Takes in a source's samples of CPU time. */
void observe_samples(struct observer *observer, struct sample_source *source);
/* Polls every thread, and charges each one that is blocked with the time since its last poll. */
void observe_blocked(struct observer *observer);
/* For the thread that polls: it leaves a processor that the latest poll found it to have taken. */
void observe_make_way(struct observer *observer);
