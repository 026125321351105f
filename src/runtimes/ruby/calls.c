#include "runtimes/ruby/calls.h"

#include "runtimes/ruby/methods.h"
#include "runtimes/ruby/ractors.h"
#include "runtimes/session.h"

static int countdown;

/* The fiber of the last event, or NULL to send the next event down the slow path. One comparison
 * with it notices every change of thread or fiber. */
static const struct ruby_context *expected_fiber;

/* The fiber whose calls the agent holds open for this thread. */
static __thread struct {
    const struct ruby_context *fiber;
    unsigned session;
} this_thread;

/* After an attach: the fibers whose running calls have been opened. */
static struct key_table known_fibers;

/*
 * Ruby reports an object only once it exists. Class#new and Class#allocate do little else before
 * their next event, so for these the stretch up to that event is the creation.
 */
static struct {
    const struct ruby_context *fiber; /* NULL if none is open */
    ruby_value unreported_class;
    uint32_t function;
} creation;

uint32_t ruby_calls_prepare(void)
{
    expected_fiber = creation.fiber = NULL;
    key_table_clear(&known_fibers, NULL);
    uint32_t events = ON_CALL | ON_RETURN | ON_THREAD_BEGIN | ON_THREAD_END | ON_FIBER_SWITCH;
    return agent.options & ADAPTER_NO_C_METHODS ? events : events | ON_C_CALL | ON_C_RETURN;
}

static void begin_creation(const struct ruby_trace *trace)
{
    creation.function = ruby_creation_function(trace->self);
    creation.unreported_class = trace->self;
    creation.fiber = trace->ec;
    expected_fiber = NULL;
    agent.enter(creation.function);
}

void ruby_calls_on_creation(const struct ruby_trace *trace, ruby_value klass)
{
    if (creation.fiber == trace->ec && creation.unreported_class == klass) {
        creation.unreported_class = 0;
        return;
    }
    uint32_t function = ruby_creation_function(klass);
    agent.enter(function);
    agent.leave(function);
}

static void open_frame(const struct ruby_trace *trace, const struct ruby_frame *frame)
{
    uint32_t kind = *frame->ep & FRAME_KIND_MASK;
    bool in_ruby = kind == FRAME_METHOD || *frame->ep & FRAME_DEFINED_METHOD;
    if (!in_ruby && (kind != FRAME_C_METHOD || agent.options & ADAPTER_NO_C_METHODS))
        return;
    struct ruby_trace about = {.event = ON_CALL, .ec = trace->ec, .cfp = frame};
    rb.tracearg_method_id(&about); /* fills in the class and the id */
    struct ruby_method method = {about.klass, about.id, in_ruby ? frame->iseq : 0};
    if (about.id)
        agent.resume(ruby_methods_find(method)->function, NULL);
}

/* A Ruby method has its frame during both its events, and a C method during neither. */
static void open_running_calls(const struct ruby_trace *trace)
{
    const char *innermost = (const char *)trace->cfp;
    if (trace->event == ON_CALL)
        innermost += rb.version.frame_size;
    const char *frame = (const char *)(trace->ec->vm_stack + trace->ec->vm_stack_size);
    while ((frame -= rb.version.frame_size) >= innermost)
        open_frame(trace, (const struct ruby_frame *)frame);
    if (trace->event == ON_C_RETURN)
        agent.resume(ruby_methods_find(ruby_method_of(trace))->function, NULL);
}

static bool is_new_fiber(const struct ruby_trace *trace)
{
    ruby_value frame;
    int line;
    return trace->event == ON_THREAD_BEGIN ||
           (trace->event == ON_FIBER_SWITCH && rb.profile_frames(0, 1, &frame, &line) == 0);
}

static void follow_fiber(const struct ruby_trace *trace)
{
    uintptr_t fiber = (uintptr_t)trace->ec;
    /* An abandoned fiber ends with no event, and a new one may be given its address. */
    if (is_new_fiber(trace))
        agent.drop_stack(fiber);
    if (this_thread.session == session_number && this_thread.fiber != trace->ec)
        agent.switch_stack((uintptr_t)this_thread.fiber, fiber);
    this_thread.session = trace->event == ON_THREAD_END ? 0 : session_number;
    this_thread.fiber = trace->ec;
    expected_fiber = trace->ec;

    struct key key = {.first = fiber};
    if (agent.options & ADAPTER_ATTACHED && !key_table_find(&known_fibers, key) &&
        key_table_add(&known_fibers, key))
        open_running_calls(trace);
}

/* Returns whether the event is a call or a return that should be recorded. */
static __attribute__((noinline)) bool on_unusual_event(const struct ruby_trace *trace)
{
    if (countdown < 0 && session_poll(&countdown))
        return false;
    if (creation.fiber == trace->ec) {
        agent.leave(creation.function);
        creation.fiber = NULL;
    }
    follow_fiber(trace);
    return trace->event & (ON_CALL | ON_RETURN | ON_C_CALL | ON_C_RETURN);
}

/* Runs twice for every call: one table look-up, and for a Ruby method one call into Ruby. */
void ruby_calls_on_event(ruby_value data, struct ruby_trace *trace)
{
    (void)data;
    bool unusual = --countdown < 0 || trace->ec != expected_fiber || trace->event > ON_C_RETURN;
    if (__builtin_expect(unusual, false) && !on_unusual_event(trace))
        return;

    const struct key_slot *method = ruby_methods_find(ruby_method_of(trace));
    if (trace->event & (ON_RETURN | ON_C_RETURN)) {
        agent.leave(method->function);
    } else if (__builtin_expect(method->flags & METHOD_CONSTRUCTS, false)) {
        agent.enter(method->function);
        begin_creation(trace);
    } else {
        agent.enter(method->function);
    }
}
