#include "runtimes/ruby/calls.h"

#include "runtimes/ruby/operators.h"
#include "runtimes/ruby/threads.h"

uint32_t ruby_calls_events(void)
{
    uint32_t events = ON_CALL | ON_RETURN | ON_THREAD_BEGIN | ON_THREAD_END | ON_FIBER_SWITCH;
    return agent.options & ADAPTER_NO_C_METHODS ? events : events | ON_C_CALL | ON_C_RETURN;
}

/*
 * Ruby reports an object only once it exists. Class#new and Class#allocate do little else before
 * their next event, so for these the stretch up to that event is the creation.
 */
static void begin_creation(struct ruby_ractor *ractor, const struct ruby_trace *trace)
{
    ractor->creation.function = ruby_creation_function(&ractor->cache, trace->self);
    ractor->creation.unreported_class = trace->self;
    ractor->creation.fiber = trace->ec;
    ractor->expected_fiber = NULL;
    agent.enter(ractor->creation.function);
}

void ruby_calls_on_creation(struct ruby_ractor *ractor, const struct ruby_trace *trace,
                            ruby_value klass)
{
    if (ractor->creation.fiber == trace->ec && ractor->creation.unreported_class == klass) {
        ractor->creation.unreported_class = 0;
        return;
    }
    uint32_t function = ruby_creation_function(&ractor->cache, klass);
    agent.enter(function);
    agent.leave(function);
}

static __attribute__((noinline)) void
enter_special(struct ruby_ractor *ractor, const struct ruby_trace *trace, union key_value method)
{
    agent.enter(method.function);
    if (method.flags & METHOD_CONSTRUCTS)
        begin_creation(ractor, trace);
    if (method.flags & METHOD_STARTS_RACTOR)
        ruby_ractors_expect_another();
    if (method.flags & METHOD_IS_OPERATOR)
        ruby_operators_run_in_place(trace->cfp);
    if (method.flags & METHOD_ADDS_HOOK)
        ruby_operators_restore();
    if (method.flags & METHOD_NAMES_THREAD) {
        ractor->is_naming_thread = true;
        ractor->expected_fiber = NULL;
    }
}

static __attribute__((noinline)) void enter(struct ruby_ractor *ractor,
                                            const struct ruby_trace *trace)
{
    /* A C method's event comes just before its frame is pushed. */
    uintptr_t frame = (uintptr_t)trace->cfp - rb.version.frame_size;
    ruby_value iseq = 0;
    if (trace->event == ON_CALL) {
        frame = (uintptr_t)trace->cfp;
        iseq = trace->cfp->iseq;
    }
    union key_value method =
        trace->klass ? ruby_methods_find(&ractor->cache, trace->self, trace->klass, trace->id, iseq)
                     : ruby_methods_find_entered(&ractor->cache, trace->cfp);

    struct ruby_fiber *fiber = ractor->fibers.current;
    if (unlikely(fiber->top->frame <= frame))
        ruby_fiber_close_dead(fiber, &ractor->cache, frame);
    if (unlikely(fiber->top == fiber->last) && !ruby_fiber_grow(fiber))
        return;
    *++fiber->top = (struct ruby_call){frame, method.function};
    if (unlikely(method.flags))
        enter_special(ractor, trace, method);
    else
        agent.enter(method.function);
}

/* Calls were unwound with no event, or this one's start was not seen, or an exception is ending a C
 * method, whose frame is then still in place. */
static __attribute__((noinline)) void leave_slowly(struct ruby_ractor *ractor,
                                                   const struct ruby_trace *trace, uintptr_t frame)
{
    struct ruby_fiber *fiber = ractor->fibers.current;
    if (fiber->top->frame < frame)
        ruby_fiber_close_dead(fiber, &ractor->cache, frame);
    else if (trace->event == ON_C_RETURN && fiber->top->frame == (uintptr_t)trace->cfp &&
             ruby_frame_kind(trace->cfp) == FRAME_C_METHOD)
        agent.leave((fiber->top--)->function);
}

static inline __attribute__((always_inline)) void record(struct ruby_ractor *ractor,
                                                         const struct ruby_trace *trace)
{
    if (trace->event & (ON_CALL | ON_C_CALL)) {
        enter(ractor, trace);
        return;
    }
    struct ruby_fiber *fiber = ractor->fibers.current;
    uintptr_t frame =
        (uintptr_t)trace->cfp - (trace->event == ON_RETURN ? 0 : rb.version.frame_size);
    if (unlikely(fiber->top->frame != frame))
        leave_slowly(ractor, trace, frame);
    else
        agent.leave((fiber->top--)->function);
}

static __attribute__((noinline)) void on_unusual_event(struct ruby_ractor *ractor,
                                                       const struct ruby_trace *trace)
{
    if (!ruby_ractor_is_measured(ractor))
        return;
    bool has_named = ractor->is_naming_thread && trace->event == ON_C_RETURN;
    ractor->is_naming_thread = false;
    if (!ractor->has_moving_threads &&
        (has_named || trace->event & (ON_THREAD_BEGIN | ON_THREAD_END)))
        ruby_threads_describe(trace->self);
    bool is_followed = ruby_fibers_follow(&ractor->fibers, &ractor->cache, trace);
    if (ractor->creation.fiber == trace->ec) {
        agent.leave(ractor->creation.function);
        ractor->creation.fiber = NULL;
    }
    ractor->expected_fiber = is_followed && !ractor->has_moving_threads ? trace->ec : NULL;
    if (is_followed && trace->event <= ON_C_RETURN)
        record(ractor, trace);
}

/* Runs twice for every call. An entry costs one table look-up, and a return none. */
void ruby_calls_on_event(ruby_value data, struct ruby_trace *trace)
{
    struct ruby_ractor *ractor = ruby_ractor_of_hook(data);
    if (unlikely(--ractor->countdown < 0 || ractor->session != session_number ||
                 trace->ec != ractor->expected_fiber || trace->event > ON_C_RETURN))
        on_unusual_event(ractor, trace);
    else
        record(ractor, trace);
}
