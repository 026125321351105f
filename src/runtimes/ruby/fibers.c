#include "runtimes/ruby/fibers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtimes/session.h"

enum {
    FIRST_CAPACITY = 16,
    ADDRESS_BITS = 48,
    NO_FIBER = 1, /* a key under which nothing is ever parked */
};

static __thread struct {
    unsigned session;
    uint64_t number;
    uint64_t key; /* of the calls that the agent holds open for this system thread */
} this_thread;

static void free_fiber(void *fiber)
{
    free(((struct ruby_fiber *)fiber)->calls);
    free(fiber);
}

void ruby_fibers_release(struct ruby_fibers *fibers)
{
    key_table_clear(&fibers->by_context, free_fiber);
    free(fibers->by_context.slots);
    *fibers = (struct ruby_fibers){0};
}

bool ruby_fiber_grow(struct ruby_fiber *fiber)
{
    size_t depth = fiber->top - fiber->calls, capacity = 2 * depth + FIRST_CAPACITY;
    struct ruby_call *calls = realloc(fiber->calls, capacity * sizeof *calls);
    if (!calls)
        return false;
    calls[0] = (struct ruby_call){.frame = UINTPTR_MAX};
    *fiber = (struct ruby_fiber){calls, calls + depth, calls + capacity - 1, fiber->holder};
    return true;
}

static bool is_alive(const struct ruby_call *call, struct ruby_cache *cache)
{
    uint32_t function;
    return ruby_methods_find_frame(cache, (const struct ruby_frame *)call->frame, &function) &&
           function == call->function;
}

void ruby_fiber_close_dead(struct ruby_fiber *fiber, struct ruby_cache *cache, uintptr_t frame)
{
    while (fiber->top > fiber->calls &&
           (fiber->top->frame <= frame || !is_alive(fiber->top, cache)))
        agent.leave((fiber->top--)->function);
}

static void push(struct ruby_fiber *fiber, uintptr_t frame, uint32_t function)
{
    if (fiber->top < fiber->last || ruby_fiber_grow(fiber))
        *++fiber->top = (struct ruby_call){frame, function};
}

/* A Ruby method has its frame during both its events, and a C method during neither. */
static void list_running_calls(struct ruby_fiber *fiber, struct ruby_cache *cache,
                               const struct ruby_trace *trace)
{
    uintptr_t innermost = (uintptr_t)trace->cfp;
    if (trace->event == ON_CALL)
        innermost += rb.version.frame_size;
    uint32_t function;
    for (uintptr_t frame = ruby_outermost_frame(trace->ec); frame >= innermost;
         frame -= rb.version.frame_size)
        if (ruby_methods_find_frame(cache, (const struct ruby_frame *)frame, &function))
            push(fiber, frame, function);
    if (trace->event == ON_C_RETURN)
        push(fiber, innermost - rb.version.frame_size,
             ruby_methods_find(cache, 0, trace->klass, trace->id, 0).function);
}

/* What one system thread has parked is out of date once the fiber has run on another, so each
 * parks under a key of its own. */
static uint64_t stack_key(const struct ruby_context *context, uint64_t holder)
{
    return (uintptr_t)context | holder << ADDRESS_BITS;
}

static struct key context_key(const struct ruby_context *context)
{
    return (struct key){.first = (uintptr_t)context};
}

static struct ruby_fiber *find(const struct ruby_fibers *fibers, const struct ruby_context *context)
{
    const struct key_slot *slot = key_table_find(&fibers->by_context, context_key(context));
    return slot ? slot->pointer : NULL;
}

static struct ruby_fiber *add(struct ruby_fibers *fibers, const struct ruby_context *context)
{
    struct ruby_fiber *fiber = calloc(1, sizeof *fiber);
    struct key_slot *slot = fiber && ruby_fiber_grow(fiber)
                                ? key_table_add(&fibers->by_context, context_key(context))
                                : NULL;
    if (slot)
        return slot->pointer = fiber;
    if (fiber)
        free_fiber(fiber);
    return NULL;
}

static void forget(struct ruby_fibers *fibers, const struct ruby_context *context)
{
    struct key_slot *slot = key_table_find(&fibers->by_context, context_key(context));
    if (!slot)
        return;
    agent.drop_stack(stack_key(context, ((struct ruby_fiber *)slot->pointer)->holder));
    free_fiber(slot->pointer);
    key_table_remove(&fibers->by_context, slot);
}

static void switch_stack(uint64_t key)
{
    if (this_thread.key != key)
        agent.switch_stack(this_thread.key, key);
    this_thread.key = key;
}

/* Opens the fiber's calls on this system thread, in place of any that it had of them. */
static void take_over(struct ruby_fiber *fiber, const struct ruby_context *context)
{
    static const struct call_progress moved = {.partial = true};

    uint64_t key = stack_key(context, this_thread.number);
    if (this_thread.key == key)
        switch_stack(NO_FIBER);
    agent.drop_stack(key);
    if (fiber->holder)
        agent.drop_stack(stack_key(context, fiber->holder));
    switch_stack(key);
    for (const struct ruby_call *call = fiber->calls + 1; call <= fiber->top; call++)
        agent.resume(call->function, fiber->holder ? &moved : NULL);
    fiber->holder = this_thread.number;
}

static bool is_starting(const struct ruby_trace *trace)
{
    ruby_value frame;
    int line;
    return trace->event == ON_THREAD_BEGIN ||
           (trace->event == ON_FIBER_SWITCH && rb.profile_frames(0, 1, &frame, &line) == 0);
}

static void begin_session_on_thread(const struct ruby_context *context)
{
    static _Atomic uint64_t last_number;
    this_thread.session = session_number;
    this_thread.number = ++last_number;
    this_thread.key = stack_key(context, this_thread.number);
}

bool ruby_fibers_follow(struct ruby_fibers *fibers, struct ruby_cache *cache,
                        const struct ruby_trace *trace)
{
    if (this_thread.session != session_number)
        begin_session_on_thread(trace->ec);
    /* A fiber ends with no event. One that has no calls open may have, and needs no record. */
    if (fibers->current && fibers->context != trace->ec &&
        fibers->current->top == fibers->current->calls)
        forget(fibers, fibers->context);
    /* A new fiber may have the address of one that was abandoned. */
    if (is_starting(trace) || trace->event == ON_THREAD_END)
        forget(fibers, trace->ec);
    fibers->context = trace->ec;
    struct ruby_fiber *fiber = fibers->current = find(fibers, trace->ec);
    if (trace->event == ON_THREAD_END) {
        if (this_thread.key == stack_key(trace->ec, this_thread.number)) {
            agent.switch_stack(0, NO_FIBER);
            this_thread.key = NO_FIBER;
        }
        return false;
    }

    if (!fiber && (fiber = fibers->current = add(fibers, trace->ec)))
        list_running_calls(fiber, cache, trace);
    if (fiber && fiber->holder != this_thread.number)
        take_over(fiber, trace->ec);
    else if (fiber)
        switch_stack(stack_key(trace->ec, fiber->holder));
    return fiber;
}
