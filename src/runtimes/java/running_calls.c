#include "runtimes/java/running_calls.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "runtimes/java/inline/inline_probes.h"
#include "runtimes/java/inline/slots.h"
#include "runtimes/java/method_table.h"
#include "runtimes/java/threads.h"
#include "runtimes/java/vm/method_index.h"

#define MAX_FRAMES         512
#define REMEMBERED_CALLEES 32

struct running_call {
    jmethodID method;
    int depth; /* the frames outside it */
    uint32_t function;
};

/* The old calls that one thread still has open, outermost first. */
struct running_calls {
    unsigned session;
    unsigned count;
    /* Reading the stack takes microseconds. So it is read once for each callee in each tick of the
     * coarse clock, and these are the callees for which it has been read in this tick. */
    long asked_at_ns;
    uint32_t callees[REMEMBERED_CALLEES];
    struct running_call calls[];
};

static pthread_key_t key;
static atomic_bool held;
static atomic_uint session; /* 0 in a JVM that calltime started */

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&key, free);
}

static uint32_t function_of(JNIEnv *jni, jmethodID method)
{
    return method_table_functions[method_index_find(jni, method)];
}

/* Stores the outermost frames first. The count that it returns leaves out those of a probe, and
 * with `skips_new_call` the one below. */
static int read_stack(jthread thread, bool skips_new_call, jmethodID methods[MAX_FRAMES])
{
    jint depth = 0, count = 0;
    jvmtiFrameInfo *frames = malloc(MAX_FRAMES * sizeof *frames);
    (*jvmti)->GetFrameCount(jvmti, thread, &depth);
    if (frames)
        (*jvmti)->GetStackTrace(jvmti, thread, depth > MAX_FRAMES ? -MAX_FRAMES : 0, MAX_FRAMES,
                                frames, &count);
    for (int i = 0; i < count; i++)
        methods[i] = frames[count - 1 - i].method;
    free(frames);
    while (count && inline_probes_include(methods[count - 1]))
        count--;
    return count - (skips_new_call && count && depth <= MAX_FRAMES);
}

/* A thread may wait or compute for the whole recording, and never come to a probe. */
static void report_thread(JNIEnv *jni, jthread thread)
{
    jmethodID methods[MAX_FRAMES];
    uint32_t functions[MAX_FRAMES], count = 0;
    for (int i = 0, depth = read_stack(thread, false, methods); i < depth; i++) {
        functions[count] = function_of(jni, methods[i]);
        count += functions[count] != 0;
    }
    if (count)
        agent->report_running(threads_system_id(jni, thread), functions, count);
}

void running_calls_hold(void)
{
    held = true;
    session++;
}

void running_calls_release(JNIEnv *jni)
{
    JVM_LIST threads = jvm_list_threads(jni);
    for (int i = 0; i < threads.count; i++)
        report_thread(jni, threads.items[i]);
    held = false;
}

bool running_calls_held(void)
{
    return held;
}

static long coarse_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

bool running_calls_known(uint32_t function)
{
    const struct running_calls *running = pthread_getspecific(key);
    if (!running || running->session != session)
        return !session || threads_mounted_id();
    unsigned open = running->count ? agent->open_calls() : UINT32_MAX;
    return open > running->count ||
           (open == running->count && running->asked_at_ns == coarse_ns() &&
            running->callees[function % REMEMBERED_CALLEES] == function) ||
           threads_mounted_id();
}

bool running_calls_are_innermost(void)
{
    const struct running_calls *running = pthread_getspecific(key);
    return running && running->session == session && running->count &&
           agent->open_calls() <= running->count;
}

static struct running_calls *list_calls(JNIEnv *jni, const jmethodID *methods, int depth)
{
    struct running_calls *running = calloc(1, sizeof *running + depth * sizeof *running->calls);
    if (!running)
        return NULL;
    running->session = session;
    for (int i = 0; i < depth; i++) {
        running->calls[running->count] =
            (struct running_call){methods[i], i, function_of(jni, methods[i])};
        running->count += running->calls[running->count].function != 0;
    }
    free(pthread_getspecific(key));
    pthread_setspecific(key, running);
    return running;
}

static void close_returned(struct running_calls *running, const jmethodID *methods, int depth)
{
    /* A call that began after its class was rewritten has probes, which may have closed it. */
    unsigned open = agent->open_calls(), left = 0;
    running->count = open < running->count ? open : running->count;
    while (left < running->count && running->calls[left].depth < depth &&
           running->calls[left].method == methods[running->calls[left].depth])
        left++;
    long now = coarse_ns();
    if (left < running->count || now != running->asked_at_ns)
        memset(running->callees, 0, sizeof running->callees);
    running->asked_at_ns = now;
    while (running->count > left)
        agent->leave(running->calls[--running->count].function);
}

void running_calls_update(JNIEnv *jni, uint32_t function, bool has_frame)
{
    jmethodID methods[MAX_FRAMES];
    struct running_calls *running = pthread_getspecific(key);
    bool is_first = !running || running->session != session;

    agent->begin_own_work();
    JVM_LOCAL_FRAME(jni);
    /* Probes also fire in the middle of a virtual thread's mount, and asking for the stack there
     * would wait for that mount to end. */
    jthread thread = threads_current_if_plain(jni);
    int depth = thread ? read_stack(thread, has_frame, methods) : 0;
    if (is_first && thread)
        slots_bind(threads_id(jni, thread));
    running = is_first ? list_calls(jni, methods, depth) : running;
    agent->end_own_work();
    if (!running)
        return;

    for (unsigned i = 0; is_first && i < running->count; i++)
        agent->resume(running->calls[i].function, &(struct call_progress){.partial = true});
    close_returned(running, methods, depth);
    running->callees[function % REMEMBERED_CALLEES] = function;
}
