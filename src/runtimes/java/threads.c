/*
 * The JVM reports a mount a few calls after the real switch of stacks, and an unmount a few calls
 * before it. Those calls are counted on the carrier's stack. One that returns on another carrier
 * finds nothing to close there, and is closed by its caller's return on the first.
 */
#include "runtimes/java/threads.h"

#include <pthread.h>

#define EVENT_VIRTUAL_THREAD_END 88 /* not in JDK 17's header */
/* A virtual thread's stack is parked under its id, and a carrier's under a key with this bit. */
#define CARRIER_KEY_BIT (1ULL << 63)

static jfieldID id_field;
static _Thread_local uint64_t mounted_id;

uint64_t threads_id(JNIEnv *jni, jthread thread)
{
    return thread ? (*jni)->GetLongField(jni, thread, id_field) : 0;
}

uint64_t threads_current_id(JNIEnv *jni)
{
    jthread thread = NULL;
    (*jvmti)->GetCurrentThread(jvmti, &thread);
    uint64_t id = threads_id(jni, thread);
    (*jni)->DeleteLocalRef(jni, thread);
    return id;
}

uint64_t threads_mounted_id(void)
{
    return mounted_id;
}

static uint64_t carrier_key(void)
{
    return pthread_self() | CARRIER_KEY_BIT;
}

static void JNICALL on_mount(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    mounted_id = threads_id(jni, thread);
    agent->switch_stack(carrier_key(), mounted_id);
}

static void JNICALL on_unmount(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    mounted_id = 0;
    agent->switch_stack(threads_id(jni, thread), carrier_key());
}

/* It comes after the thread's last unmount. */
static void JNICALL on_end(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    agent->drop_stack(threads_id(jni, thread));
}

void threads_begin(JNIEnv *jni)
{
    id_field = (*jni)->GetFieldID(jni, (*jni)->FindClass(jni, "java/lang/Thread"), "tid", "J");
    if (!jvm_has_virtual_threads())
        return;
    jvm_listen(EVENT_VIRTUAL_THREAD_END, on_end);
    jvm_listen_to_extension("com.sun.hotspot.events.VirtualThreadUnmount", on_unmount);
    jvm_listen_to_extension("com.sun.hotspot.events.VirtualThreadMount", on_mount);
}
