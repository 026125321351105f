#include "runtimes/java/hotspot_provider.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "runtimes/java/classfile/probe_call.h"
#include "runtimes/java/threads.h"

#define TEXT(string) (uintptr_t)(string), strlen(string)

/* Objects move, so loaders get numbers. The bootstrap loader is 0. */
static uint64_t loader_number(JNIEnv *jni, jclass class)
{
    static _Atomic jlong last_number;
    JVM_LOCAL_FRAME(jni);
    jobject loader = NULL;
    jlong number = 0;
    (*jvmti)->GetClassLoader(jvmti, class, &loader);
    if (loader && !(*jvmti)->GetTag(jvmti, loader, &number) && number == 0)
        (*jvmti)->SetTag(jvmti, loader, number = ++last_number);
    return number;
}

static void JNICALL on_class_load(jvmtiEnv *environment, JNIEnv *jni, jthread thread, jclass class)
{
    (void)environment, (void)thread;
    JVM_OWNED char *signature = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) || signature[0] != 'L')
        return;
    const char *name = jvm_class_name(signature);
    if (strcmp(name, PROBE_CLASS) == 0)
        return;
    /* JVMTI does not say whether the class came from a shared archive. */
    agent->script->fire(PROBE_HOTSPOT_CLASS_LOADED,
                        (uint64_t[]){TEXT(name), loader_number(jni, class), false});
}

static void listen_for_classes(JNIEnv *jni)
{
    (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_tag_objects = 1});
    jvm_listen(JVMTI_EVENT_CLASS_LOAD, on_class_load);
    if (agent->options & ADAPTER_ATTACHED)
        return;
    /* Those that the JVM loaded in order to start. */
    JVM_LIST classes = jvm_list_classes(jni);
    for (int i = 0; i < classes.count; i++)
        on_class_load(jvmti, jni, NULL, classes.items[i]);
}

static void fire_thread(JNIEnv *jni, enum script_probe probe, jthread thread)
{
    JVM_LOCAL_FRAME(jni);
    jvmtiThreadInfo info;
    if ((*jvmti)->GetThreadInfo(jvmti, thread, &info))
        return;
    JVM_OWNED char *name = info.name;
    agent->script->fire(
        probe, (uint64_t[]){TEXT(name), threads_id(jni, thread), gettid(), info.is_daemon});
}

static void JNICALL on_thread_start(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    fire_thread(jni, PROBE_HOTSPOT_THREAD_START, thread);
}

static void JNICALL on_thread_end(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    fire_thread(jni, PROBE_HOTSPOT_THREAD_STOP, thread);
}

void hotspot_provider_begin(JNIEnv *jni)
{
    if (agent_wants_probe(PROBE_HOTSPOT_CLASS_LOADED))
        listen_for_classes(jni);
    if (agent_wants_probe(PROBE_HOTSPOT_THREAD_START))
        jvm_listen(JVMTI_EVENT_THREAD_START, on_thread_start);
    if (agent_wants_probe(PROBE_HOTSPOT_THREAD_STOP))
        jvm_listen(JVMTI_EVENT_THREAD_END, on_thread_end);
}
