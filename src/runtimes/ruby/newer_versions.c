#include "runtimes/ruby/newer_versions.h"

#include "runtimes/ruby/calls.h"
#include "runtimes/ruby/heap.h"

static struct ruby_cache cache;
static int countdown;

static uint32_t function_of(struct ruby_trace *trace, bool is_in_ruby)
{
    ruby_value name = rb.tracearg_method_id(trace), code = 0;
    int line;
    if (name == rb.version.nil)
        return 0;
    if (is_in_ruby)
        rb.profile_frames(0, 1, &code, &line);
    return ruby_methods_find(&cache, 0, rb.tracearg_defined_class(trace), rb.sym2id(name), code)
        .function;
}

/* A Fiber may move in memory, so its stack is parked under its object id. */
static void follow_fiber(uint32_t event)
{
    static __thread uint64_t key;
    uint64_t previous = key ?: (uintptr_t)&key;
    key = rb.obj_id(rb.fiber_current());
    if (event == ON_FIBER_SWITCH)
        agent.switch_stack(previous, key);
}

static void on_event(ruby_value data, struct ruby_trace *trace)
{
    (void)data;
    if (session_is_over(&countdown))
        return;
    uint32_t event = rb.tracearg_event_flag(trace);
    if (event & (ON_CALL | ON_C_CALL))
        agent.enter(function_of(trace, event == ON_CALL));
    else if (event & (ON_RETURN | ON_C_RETURN))
        agent.leave(function_of(trace, event == ON_RETURN));
    else
        follow_fiber(event);
}

static void on_heap_event(ruby_value data, struct ruby_trace *trace)
{
    (void)data;
    uint32_t event = rb.tracearg_event_flag(trace);
    if (event == ON_GC_END_MARK)
        ruby_cache_clear(&cache);
    else
        ruby_heap_on_collection(event);
}

static void unhook(void)
{
    rb.remove_event_hook(on_event);
    rb.remove_event_hook(on_heap_event);
}

void ruby_newer_version_begin(const struct agent_api *api)
{
    if (api->options & (ADAPTER_ATTACHED | ADAPTER_SCRIPT)) {
        api->note("This Ruby is newer than calltime, which can record it from its start, but can "
                  "neither attach to it nor give it probes.");
        return;
    }
    rb.version.nil = rb.errinfo(); /* no code has run yet, so there is no error */
    session_begin(api, unhook);
    session_record(true);
    session_note("This Ruby is newer than calltime. The calls of its main Ractor were counted, but "
                 "not its allocations, and the times include the cost of the hooks.");
    ruby_methods_prepare();
    follow_fiber(ON_THREAD_BEGIN);
    ruby_hook_add(on_heap_event, (ruby_heap_prepare() & ~ON_NEW_OBJECT) | ON_GC_END_MARK,
                  rb.version.nil);
    ruby_hook_add(on_event, ruby_calls_events(), rb.version.nil);
}
