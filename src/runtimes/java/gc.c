#include "runtimes/java/gc.h"

#include "runtimes/java/vm/jvm.h"

static uint32_t function;

/* Both run on the JVM's own thread while all Java threads are stopped, and may not call it. */

static void JNICALL on_start(jvmtiEnv *environment)
{
    (void)environment;
    if (function)
        agent->begin_world_stop(function);
    /* JVMTI does not say whether the collection is a full one. */
    if (agent_wants_probe(PROBE_HOTSPOT_GC_BEGIN))
        agent->script->fire(PROBE_HOTSPOT_GC_BEGIN, (uint64_t[]){0});
}

static void JNICALL on_finish(jvmtiEnv *environment)
{
    (void)environment;
    if (agent_wants_probe(PROBE_HOTSPOT_GC_END))
        agent->script->fire(PROBE_HOTSPOT_GC_END, NULL);
    if (function)
        agent->end_world_stop(function);
}

void gc_begin(void)
{
    struct definition_request request = {
        .type = DEFINITION_GC,
        .module = "java",
        .name = "garbage collection",
        .always_timed = true,
    };
    function = agent_wants_calls() ? agent->define(&request) : 0;
    if (function || agent_wants_probe(PROBE_HOTSPOT_GC_BEGIN) ||
        agent_wants_probe(PROBE_HOTSPOT_GC_END)) {
        /* In this order no start is seen without its finish. */
        jvm_listen(JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, on_finish);
        jvm_listen(JVMTI_EVENT_GARBAGE_COLLECTION_START, on_start);
    }
}
