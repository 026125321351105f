/*
 * The open calls of each fiber, as the adapter has told them to the agent.
 *
 * Each call is kept with the address of its frame on the fiber's stack. That serves three ends. A
 * return needs no look-up of its method. Calls that Ruby unwinds with no event, as it does for a
 * SystemStackError, are noticed because their frames are gone. And when Ruby moves a thread to
 * another system thread, its calls can be opened again there.
 */
#pragma once

#include "runtimes/ruby/methods.h"

struct ruby_call {
    uintptr_t frame; /* a deeper one has a lower address */
    uint32_t function;
};

struct ruby_fiber {
    /* The first is a sentinel, whose frame lies beyond all others. */
    struct ruby_call *calls, *top, *last;
    uint64_t holder; /* the number of the system thread that it last ran on */
};

/* The fibers of one Ractor. */
struct ruby_fibers {
    struct key_table by_context;
    const struct ruby_context *context; /* of the last event */
    struct ruby_fiber *current;
};

void ruby_fibers_release(struct ruby_fibers *fibers);
/* Makes the event's fiber the current one, here and in the agent. Returns false if it has ended, or
 * if memory has run out. */
bool ruby_fibers_follow(struct ruby_fibers *fibers, struct ruby_cache *cache,
                        const struct ruby_trace *trace);

bool ruby_fiber_grow(struct ruby_fiber *fiber);
/* Closes the calls whose frames lie at or below `frame`, and then those whose frames are no longer
 * theirs. */
void ruby_fiber_close_dead(struct ruby_fiber *fiber, struct ruby_cache *cache, uintptr_t frame);
