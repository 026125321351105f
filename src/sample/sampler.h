/*
 * Reads each thread's current node from shared memory, thousands of times a second. That takes no
 * signal and no privilege, and sees blocked threads too. It also keeps the heartbeat going.
 */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"

/* Past the context limit a node does not tell the stack, so the stack itself is sampled. */
struct stack_sample {
    uint64_t ns;
    uint32_t count;
    uint64_t nodes[]; /* innermost first; only the last is not a NODE_PAIR */
};

struct samples {
    GHashTable *nodes;  /* address of a node -> struct node_samples */
    GHashTable *stacks; /* a set of struct stack_sample */

    struct segment_reader *reader;
    const struct thread *thread;
    const struct process *process;
    uint64_t last_current, last_progress, last_untimed_calls;
    struct node_samples *last_node;
    struct stack_sample *last_stack;
    unsigned stack_turn, stack_stride;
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

/* Hold the lock to use the samples of a thread that is still being sampled. */
void sampler_lock(struct sampler *sampler);
void sampler_unlock(struct sampler *sampler);
struct node_samples *sampler_node(struct samples *samples, uint64_t node);
void sampler_reset(struct samples *samples);
