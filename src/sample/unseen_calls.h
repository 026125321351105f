/*
 * A long call with no timed event in it leaves the agent only a long span. If the recorder had no
 * processor meanwhile, nobody has seen which call that was. But the kernel samples the instruction
 * pointer whether or not the recorder runs, and those samples name the function.
 */
#pragma once

#include "estimate/thread_data.h"

struct unseen_span {
    uint64_t base; /* the address of the innermost node whose call is known to have filled it */
    uint64_t start_ns, end_ns, off_cpu_ns; /* of the call that it is taken to hold */
};

struct unseen_calls *unseen_calls_new(void);
void unseen_calls_free(struct unseen_calls *unseen);
/* Spans and samples may come in any order. `function` is an index in the catalog. */
void unseen_calls_add_span(struct unseen_calls *unseen, struct unseen_span span);
void unseen_calls_add_sample(struct unseen_calls *unseen, uint64_t at_ns, uint32_t function);
/* Adds the calls to a snapshot's histograms and slow calls. */
void unseen_calls_read(struct unseen_calls *unseen, struct thread_snapshot *snapshot);
