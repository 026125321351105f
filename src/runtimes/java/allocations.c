/*
 * JVMTI's heap sampler reports every allocation when its interval is 0. It sees arrays, clones and
 * reflection, and not the objects that the JIT has optimized away, so the counts are those of the
 * heap. Each report costs far more than the allocation, so that cost is measured and taken out of
 * the caller.
 */
#include "runtimes/java/allocations.h"

#include <stdlib.h>

#include "runtimes/java/classfile/method_label.h"
#include "runtimes/java/probes.h"
#include "runtimes/java/threads.h"
#include "runtimes/java/vm/timed_loop.h"

/* Of the calibration. They pass the first 512 KB, which an attach does not sample. */
#define ROUNDS 150

/* A class's JVMTI tag holds its function, and above that the epoch in which it was defined. Each
 * measurement has one epoch for its calibration, and one for the rest. */
static uint32_t epoch;
static bool is_calibrating;
static uint32_t cost_ps;

static bool wants_rows(void)
{
    return agent->options & ADAPTER_ALLOCATIONS && agent_wants_calls();
}

static uint32_t define(jclass class)
{
    JVM_OWNED char *signature = NULL;
    struct writer storage = {0};
    struct method_label label;
    uint32_t function = 0;
    if (!(*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) &&
        method_label_of_type(&label, &storage, span_of(signature)))
        function = agent->define(&(struct definition_request){
            .type = DEFINITION_OBJ_NEW,
            .module = label.package,
            .name = label.name,
            .caller_cost_ps = cost_ps,
        });
    free(storage.data);
    return function;
}

static uint32_t function_of(jclass class)
{
    jlong tag = 0;
    (*jvmti)->GetTag(jvmti, class, &tag);
    if ((uint64_t)tag >> 32 == epoch)
        return (uint32_t)tag;
    uint64_t tagged_in = epoch;
    uint32_t function = is_calibrating ? 0 : define(class);
    (*jvmti)->SetTag(jvmti, class, (jlong)(tagged_in << 32 | function));
    return function;
}

static void fire(JNIEnv *jni, jthread thread, jclass class, jlong size)
{
    JVM_LOCAL_FRAME(jni);
    JVM_OWNED char *signature = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL))
        return;
    const char *name = jvm_class_name(signature);
    agent->script->fire(PROBE_HOTSPOT_OBJECT_ALLOC,
                        (uint64_t[]){threads_id(jni, thread), (uintptr_t)name, strlen(name), size});
}

static void JNICALL on_allocation(jvmtiEnv *environment, JNIEnv *jni, jthread thread,
                                  jobject object, jclass class, jlong size)
{
    (void)environment, (void)object;
    uint32_t function = wants_rows() ? function_of(class) : 0;
    if (function) {
        agent->enter(function);
        agent->leave(function);
    }
    if (!is_calibrating && agent_wants_probe(PROBE_HOTSPOT_OBJECT_ALLOC))
        fire(jni, thread, class, size);
}

static bool is_wanted(void)
{
    return wants_rows() || agent_wants_probe(PROBE_HOTSPOT_OBJECT_ALLOC);
}

static bool sample_every_allocation(void)
{
    jvmtiCapabilities capabilities = {.can_generate_sampled_object_alloc_events = 1,
                                      .can_tag_objects = 1};
    return !(*jvmti)->AddCapabilities(jvmti, &capabilities) &&
           !(*jvmti)->SetHeapSamplingInterval(jvmti, 0);
}

/* A thread draws the distance to its first sample when it is made, from the interval of that time.
 */
void allocations_prepare(void)
{
    if (is_wanted())
        sample_every_allocation();
}

void allocations_begin(JNIEnv *jni)
{
    if (!is_wanted())
        return;
    if (!sample_every_allocation()) {
        agent_note("Java's allocations were not measured: another agent is sampling the heap.");
        return;
    }
    if (agent->options & ADAPTER_ATTACHED)
        agent_note("About the first 512 KB that each running thread allocated were not seen.");
    epoch++;
    is_calibrating = true;
    jvm_listen(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, on_allocation);
    /* A thread is not sampled until it takes a new allocation buffer. This retires them all. */
    (*jvmti)->ForceGarbageCollection(jvmti);
    cost_ps = wants_rows() ? timed_loop_run(jni, probes_class(), "allocate", ROUNDS) : 0;
    (*jni)->ExceptionClear(jni);
    is_calibrating = false;
    epoch++;
}
