#include "runtimes/java/method_probes.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtimes/java/method_table.h"
#include "runtimes/java/running_calls.h"
#include "runtimes/java/threads.h"

struct open_call {
    uint32_t id;
    uint64_t thread_id;
};

/* One system thread's open calls. Those of a virtual thread that has moved to another carrier stay
 * here until a call below them returns. */
struct open_calls {
    size_t count;
    size_t capacity;
    struct open_call calls[];
};

static pthread_key_t open_calls_key;

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&open_calls_key, free);
}

bool method_probes_wanted(void)
{
    return agent_wants_probe(PROBE_HOTSPOT_METHOD_ENTRY) ||
           agent_wants_probe(PROBE_HOTSPOT_METHOD_RETURN);
}

static void fire(enum script_probe probe, struct open_call call)
{
    const struct method_names *names = method_table_names[call.id];
    if (!names || running_calls_held())
        return;
    uint64_t arguments[] = {
        call.thread_id,           (uintptr_t)names->class_name, names->class_name_length,
        (uintptr_t)names->name,   names->name_length,           (uintptr_t)names->descriptor,
        names->descriptor_length,
    };
    agent->script->fire(probe, arguments);
}

static void push(struct open_call call)
{
    struct open_calls *open = pthread_getspecific(open_calls_key);
    size_t count = open ? open->count : 0;
    if (!open || count == open->capacity) {
        size_t capacity = 2 * count + 64;
        struct open_calls *grown = realloc(open, sizeof *open + capacity * sizeof call);
        if (!grown)
            return;
        open = grown;
        open->capacity = capacity;
        pthread_setspecific(open_calls_key, open);
    }
    open->calls[count] = call;
    open->count = count + 1;
}

/* Ends the calls above the method's innermost one, and then takes that off if `inclusive`. */
static void unwind(struct open_call call, bool inclusive)
{
    struct open_calls *open = pthread_getspecific(open_calls_key);
    size_t depth = open ? open->count : 0;
    while (depth > 0 && open->calls[depth - 1].id != call.id)
        depth--;
    if (depth == 0)
        return;
    while (open->count > depth) {
        struct open_call above = open->calls[--open->count];
        if (above.thread_id == call.thread_id)
            fire(PROBE_HOTSPOT_METHOD_RETURN, above);
    }
    open->count -= inclusive;
}

/* Asking the JVM is slow and fires hotspot_jni's probes, so inner calls use the outermost's id. */
static uint64_t current_thread_id(JNIEnv *jni)
{
    const struct open_calls *open = pthread_getspecific(open_calls_key);
    uint64_t id = threads_mounted_id();
    if (id == 0 && open && open->count > 0)
        id = open->calls[0].thread_id;
    return id ? id : threads_current_id(jni);
}

void method_probes_enter(JNIEnv *jni, uint32_t id)
{
    if (!method_table_names[id])
        return;
    struct open_call call = {id, current_thread_id(jni)};
    push(call);
    fire(PROBE_HOTSPOT_METHOD_ENTRY, call);
}

void method_probes_leave(JNIEnv *jni, uint32_t id)
{
    if (!method_table_names[id])
        return;
    struct open_call call = {id, current_thread_id(jni)};
    unwind(call, true);
    fire(PROBE_HOTSPOT_METHOD_RETURN, call);
}

void method_probes_caught(JNIEnv *jni, uint32_t id)
{
    if (method_table_names[id])
        unwind((struct open_call){id, current_thread_id(jni)}, false);
}
