#include "runtimes/ruby/probes.h"

#include "runtimes/lock.h"
#include "runtimes/ruby/calls.h"
#include "runtimes/ruby/heap.h"
#include "runtimes/ruby/methods.h"
#include "runtimes/ruby/ractors.h"
#include "runtimes/session.h"

static uint32_t call_events, heap_events; /* passed on */
static uint32_t probe_events;
static ruby_id case_equality_id;
/* A class may be freed before its instances, so object-free tells the name noted at creation. */
static struct key_table object_classes;
static bool notes_classes;

static uint32_t events_for(enum script_probe probe)
{
    switch (probe) {
    case PROBE_RUBY_FUNCTION_ENTRY:
        return ON_CALL | ON_C_CALL;
    case PROBE_RUBY_FUNCTION_RETURN:
        return ON_RETURN | ON_C_RETURN;
    case PROBE_RUBY_METHOD_ENTRY:
        return ON_CALL;
    case PROBE_RUBY_METHOD_RETURN:
        return ON_RETURN;
    case PROBE_RUBY_CMETHOD_ENTRY:
        return ON_C_CALL;
    case PROBE_RUBY_CMETHOD_RETURN:
        return ON_C_RETURN;
    case PROBE_RUBY_OBJECT_CREATE_START:
    case PROBE_RUBY_OBJECT_CREATE_DONE:
    case PROBE_RUBY_OBJECT_CREATE:
        return ON_NEW_OBJECT;
    case PROBE_RUBY_OBJECT_FREE:
        return ON_NEW_OBJECT | ON_FREE_OBJECT;
    case PROBE_RUBY_RAISE:
        return ON_RAISE;
    case PROBE_RUBY_LINE:
        return ON_LINE;
    case PROBE_RUBY_RESCUE:
        return rb.version.rescue_event ? rb.version.rescue_event : ON_C_RETURN;
    case PROBE_RUBY_GC_BEGIN:
    case PROBE_RUBY_GC_END:
        return ON_GC_ENTER | ON_GC_START | ON_GC_END_SWEEP | ON_GC_EXIT;
    default:
        return 0;
    }
}

void ruby_probes_prepare(uint32_t *events, uint32_t *internal_events)
{
    call_events = *events;
    heap_events = *internal_events;
    probe_events = 0;
    for (unsigned probe = 0; probe < SCRIPT_PROBE_COUNT; probe++)
        if (session_probe_enabled(probe))
            probe_events |= events_for(probe);
    *events |= probe_events & (ON_NEW_OBJECT - 1);
    *internal_events |= probe_events & ~(ON_NEW_OBJECT - 1);

    case_equality_id = rb.intern("===");
    notes_classes = probe_events & ON_FREE_OBJECT;
    key_table_clear(&object_classes, NULL);
}

static uint64_t current_file(void)
{
    const char *file = rb.sourcefile();
    return (uintptr_t)(file ? file : "");
}

static uint64_t current_line(struct ruby_trace *trace)
{
    return ruby_small_integer(rb.tracearg_lineno(trace));
}

static void fire_method(struct ruby_cache *cache, struct ruby_trace *trace, enum script_probe old,
                        enum script_probe current)
{
    rb.tracearg_method_id(trace); /* fills in the class and the id */
    uint64_t arguments[] = {(uintptr_t)ruby_class_name(cache, trace->klass),
                            (uintptr_t)ruby_method_name(trace->id), current_file(),
                            current_line(trace)};
    agent.script->fire(old, arguments);
    agent.script->fire(current, arguments);
}

static void fire_place(struct ruby_trace *trace, enum script_probe probe)
{
    agent.script->fire(probe, (uint64_t[]){current_file(), current_line(trace)});
}

static const char *class_name_of(struct ruby_cache *cache, ruby_value object)
{
    return ruby_class_name(cache, rb.class_real(ruby_class_of(object)));
}

/* Before 3.3 there is no event for it, but a rescue clause matches by calling ===. */
static bool is_rescue_match(const struct ruby_trace *trace)
{
    return !rb.version.rescue_event && trace->id == case_equality_id && trace->data == VALUE_TRUE &&
           ruby_frame_kind(trace->cfp) == FRAME_RESCUE;
}

static void fire(struct ruby_cache *cache, struct ruby_trace *trace)
{
    switch (trace->event) {
    case ON_CALL:
        fire_method(cache, trace, PROBE_RUBY_FUNCTION_ENTRY, PROBE_RUBY_METHOD_ENTRY);
        break;
    case ON_RETURN:
        fire_method(cache, trace, PROBE_RUBY_FUNCTION_RETURN, PROBE_RUBY_METHOD_RETURN);
        break;
    case ON_C_CALL:
        fire_method(cache, trace, PROBE_RUBY_FUNCTION_ENTRY, PROBE_RUBY_CMETHOD_ENTRY);
        break;
    case ON_C_RETURN:
        fire_method(cache, trace, PROBE_RUBY_FUNCTION_RETURN, PROBE_RUBY_CMETHOD_RETURN);
        if (is_rescue_match(trace))
            fire_place(trace, PROBE_RUBY_RESCUE);
        break;
    case ON_RAISE:
        agent.script->fire(PROBE_RUBY_RAISE,
                           (uint64_t[]){(uintptr_t)class_name_of(cache, trace->data),
                                        current_file(), current_line(trace)});
        break;
    default:
        fire_place(trace, trace->event == ON_LINE ? PROBE_RUBY_LINE : PROBE_RUBY_RESCUE);
    }
}

static void watch_for_ractors(struct ruby_trace *trace)
{
    rb.tracearg_method_id(trace);
    if (ruby_starts_ractor(trace->klass, trace->id))
        ruby_ractors_expect_another();
}

void ruby_probes_on_event(ruby_value data, struct ruby_trace *trace)
{
    struct ruby_ractor *ractor = ruby_ractor_of_hook(data);
    if (!ruby_ractor_is_measured(ractor))
        return;
    /* A method is on the stack during both its probes. */
    bool returns = trace->event & (ON_RETURN | ON_C_RETURN);
    if (trace->event & call_events && !returns)
        ruby_calls_on_event(data, trace);
    if (trace->event & probe_events)
        fire(&ractor->cache, trace);
    if (trace->event == ON_CALL && !call_events)
        watch_for_ractors(trace);
    if (trace->event & call_events && returns)
        ruby_calls_on_event(data, trace);
}

static void note_class(ruby_value object, const char *name)
{
    adapter_lock();
    struct key_slot *slot = key_table_add(&object_classes, (struct key){.first = object});
    if (slot)
        slot->pointer = (void *)name;
    adapter_unlock();
}

static void fire_creation(struct ruby_cache *cache, struct ruby_trace *trace)
{
    const char *name = class_name_of(cache, trace->data);
    if (notes_classes)
        note_class(trace->data, name);

    uint64_t arguments[] = {(uintptr_t)name, current_file(), current_line(trace)};
    agent.script->fire(PROBE_RUBY_OBJECT_CREATE_START, arguments);
    agent.script->fire(PROBE_RUBY_OBJECT_CREATE, arguments);
    agent.script->fire(PROBE_RUBY_OBJECT_CREATE_DONE, arguments);
}

static void fire_free(ruby_value object)
{
    adapter_lock();
    struct key_slot *slot = key_table_find(&object_classes, (struct key){.first = object});
    const char *name = slot ? slot->pointer : NULL;
    if (slot)
        key_table_remove(&object_classes, slot);
    adapter_unlock();
    if (name)
        agent.script->fire(PROBE_RUBY_OBJECT_FREE, (uint64_t[]){(uintptr_t)name});
}

/* Scripts pair the two probes within a thread to time the collector, so they bracket each pause. */
static void fire_collection(uint32_t event)
{
    static bool unfinished, running;
    if (event == ON_GC_START || event == ON_GC_END_SWEEP)
        unfinished = event == ON_GC_START;
    bool runs = event != ON_GC_EXIT && (running || unfinished);
    if (runs != running)
        agent.script->fire(runs ? PROBE_RUBY_GC_BEGIN : PROBE_RUBY_GC_END, NULL);
    running = runs;
}

void ruby_probes_on_internal_event(ruby_value data, struct ruby_trace *trace)
{
    struct ruby_ractor *ractor = ruby_ractor_current();
    if (ractor && session_is_over(&ractor->countdown))
        return;
    if (trace->event & heap_events)
        ruby_heap_on_event(data, trace);
    if (trace->event == ON_FREE_OBJECT)
        fire_free(trace->data);
    else if (trace->event != ON_NEW_OBJECT)
        fire_collection(trace->event);
    else if (ractor && ruby_class_of(trace->data))
        fire_creation(&ractor->cache, trace);
}
