/*
 * Polls each thread's top frame in shared memory, thousands of times a second. That takes no signal
 * and no privilege, and sees blocked threads too. It also keeps the heartbeat going.
 */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"
#include "sample/long_calls.h"
#include "sample/source.h"

/* Past the context limit a node does not tell the stack, so the stack itself is polled. */
struct stack_sample {
    uint64_t ns;
    uint32_t count;
    uint64_t nodes[]; /* innermost first; only the last is not a NODE_PAIR */
};

enum {
    SAMPLER_HISTORY = 64
};

/* What polls have found of one thread. */
struct samples {
    GHashTable *nodes;  /* address of a node -> struct node_polls */
    GHashTable *stacks; /* a set of struct stack_sample */
    struct long_calls *long_calls;

    /* The rest is the sampler's own. */
    struct segment_reader *reader;
    const struct thread *thread;
    const struct process *process;
    uint64_t last_progress, last_managed_calls;
    struct node_polls *last_polls;
    struct stack_sample *last_stack;
    unsigned stack_turn, stack_stride;
    /* The last stretches in which the same node was on top, on CLOCK_MONOTONIC. */
    struct stretch {
        uint64_t node, first_ns, last_ns;
    } history[SAMPLER_HISTORY];
    unsigned stretches;
    struct trail *trail; /* once an interpreter's adapter has described its events */
};

struct sampler *sampler_new(const struct clock_scale *clock);
void sampler_start(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

void sampler_add_segment(struct sampler *sampler, struct segment_reader *reader);
void sampler_forget_segment(struct sampler *sampler, struct segment_reader *reader);
struct samples *sampler_add(struct sampler *sampler, struct segment_reader *reader,
                            const struct thread *thread, uint64_t process);
void sampler_remove(struct sampler *sampler, struct samples *samples);
void sampler_free_samples(struct samples *samples);

/* Hold the lock to use the samples of a thread that is still being polled. */
void sampler_lock(struct sampler *sampler);
void sampler_unlock(struct sampler *sampler);
void sampler_reset(struct samples *samples);
/* The node that was on top at a recent moment, if the polls on both sides of it agree; or 0. */
uint64_t sampler_node_at(const struct samples *samples, uint64_t time_ns);
/* Adds to a node's polls a sample of an interpreter's instruction pointer. */
void sampler_add_sample(struct samples *samples, const struct sample *sample, uint64_t cost_ns,
                        uint64_t slowdown_ns);

/* The node of the last poll up to a recent moment, or 0. Polls are kept from the first call on. */
uint64_t sampler_node_near(struct samples *samples, uint64_t time_ns);

/* These read only shared memory, and need no lock. */

/* The address of the node on top now, or 0. */
uint64_t sampler_top_node(const struct samples *samples);
/* Whether the time that passes now is in none of the thread's spans. */
bool sampler_is_left_out(const struct samples *samples);
/* Whether the innermost call is of a function that holds a system call, and is timed as such. */
bool sampler_is_in_syscall(const struct samples *samples);
