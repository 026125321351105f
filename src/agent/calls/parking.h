/* Where the open calls of suspended fibers wait. The memory is private, so a fork copies it. */
#pragma once

#include "agent/agent.h"

struct parked_stack {
    struct parked_stack *next;
    uint64_t key; /* an adapter's, or 0 to be found by stack pointer */
    uint64_t innermost_sp, outermost_sp;
    uint64_t parked_at_ns; /* if it has a key */
    uint32_t size_class;
    uint32_t count;
    struct lifted_call calls[];
};

struct parked_stack *parking_new(size_t count);
void parking_free(struct parked_stack *stack);
/* Replaces what was parked under the same key, or at the same addresses. */
void parking_add(struct parked_stack *stack);
struct parked_stack *parking_take(uint64_t key);
/* The stack that `sp` resumes, if it has a frame less than `distance` above that. */
struct parked_stack *parking_take_near(uint64_t sp, uint64_t distance);

/* Around a fork, so that the child's copy is whole. */
void parking_lock(void);
void parking_unlock(void);
