/*
 * Reads each thread's current node from shared memory, thousands of times a second. That takes no
 * signal and no privilege, and sees blocked threads too. It also keeps the heartbeat going.
 */
#pragma once

#include "record/recording.h"

/* Time for which a node was found current. */
struct node_samples {
    uint64_t moving_ns;              /* the thread had made calls since the sample before */
    uint64_t still_ns;               /* it had not, so it may have been off the processor */
    uint64_t hook_ns, still_hook_ns; /* the same, inside a hook */
    uint32_t count;
    uint64_t user_us, sys_us; /* from ticks */
};

/* Past the context limit a node does not tell the stack, so the stack itself is sampled. */
struct stack_sample {
    uint64_t ns;
    uint32_t count;
    uint64_t nodes[]; /* innermost first; only the last is not a NODE_PAIR */
};

struct samples {
    GHashTable *nodes;  /* address of a node -> struct node_samples */
    GHashTable *stacks; /* a set of struct stack_sample */

    struct image *image;
    const struct thread *thread;
    const struct process *process;
    uint64_t last_current, last_progress, last_untimed_calls;
    struct node_samples *last_node;
    struct stack_sample *last_stack;
    unsigned stack_turn, stack_stride;
};

struct sampler *sampler_new(const struct recording *recording);
void sampler_start(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

void sampler_add_image(struct sampler *sampler, struct image *image);
void sampler_forget_image(struct sampler *sampler, struct image *image);
struct samples *sampler_add(struct sampler *sampler, struct image *image,
                            const struct thread *thread, uint64_t process);
void sampler_remove(struct sampler *sampler, struct samples *samples);
void sampler_free_samples(struct samples *samples);

/* Hold the lock to use the samples of a thread that is still being sampled. */
void sampler_lock(struct sampler *sampler);
void sampler_unlock(struct sampler *sampler);
struct node_samples *sampler_node(struct samples *samples, uint64_t node);
void sampler_reset(struct samples *samples);
