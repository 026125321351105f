#include "runtimes/ruby/heap.h"

#include "runtimes/ruby/calls.h"
#include "runtimes/session.h"

/* A collection is one call. Incremental marking and lazy sweeping spread it over many pauses, each
 * between ON_GC_ENTER and ON_GC_EXIT. Any Ractor may run one, under Ruby's global lock. */
static struct {
    uint32_t function;
    bool unfinished, running;
    struct call_progress progress;
} collection;

uint32_t ruby_heap_prepare(void)
{
    struct definition_request request = {
        .type = DEFINITION_GC,
        .module = BUILT_IN_MODULE,
        .name = COLLECTION_NAME,
        .always_timed = true,
    };
    collection.function = session_define(request, 0);
    collection.unfinished = collection.running = false;

    uint32_t events = ON_GC_ENTER | ON_GC_START | ON_GC_END_SWEEP | ON_GC_EXIT;
    return agent.options & ADAPTER_ALLOCATIONS ? events | ON_NEW_OBJECT : events;
}

static void end_pause(void)
{
    if (collection.running && collection.unfinished)
        agent.suspend(collection.function, &collection.progress);
    else if (collection.running)
        agent.leave(collection.function);
    collection.running = false;
}

void ruby_heap_on_collection(uint32_t event)
{
    switch (event) {
    case ON_GC_ENTER:
        collection.running = collection.unfinished;
        collection.progress.suspended_at_ns =
            0; /* nothing awaits a collection between its pauses */
        if (collection.running)
            agent.resume(collection.function, &collection.progress);
        break;
    case ON_GC_START:
        if (collection.running)
            agent.leave(collection.function);
        collection.unfinished = collection.running = true;
        agent.enter(collection.function);
        break;
    case ON_GC_END_SWEEP:
        collection.unfinished = false;
        break;
    case ON_GC_EXIT:
        end_pause();
        break;
    }
}

void ruby_heap_on_event(ruby_value data, struct ruby_trace *trace)
{
    (void)data;
    if (trace->event != ON_NEW_OBJECT) {
        ruby_heap_on_collection(trace->event);
        return;
    }
    struct ruby_ractor *ractor = ruby_ractor_current();
    if (ractor && ruby_class_of(trace->data))
        ruby_calls_on_creation(ractor, trace, ruby_class_of(trace->data));
}
