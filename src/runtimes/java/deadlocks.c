/*
 * JVMTI tells which monitor a thread waits for only to an agent that was there from the start. So
 * ThreadMXBean is asked, which also knows the owners of java.util.concurrent's locks. That loads
 * classes and stops all threads, and is done only if two threads are waiting for locks.
 */
#include "runtimes/java/deadlocks.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "runtimes/java/threads.h"

#define LOCKS      "java.util.concurrent.locks."
#define MANAGEMENT "java/lang/management/"

/* Each of these gives NULL, with no exception pending, if anything has failed before. */
static jclass class_named(JNIEnv *jni, const char *name)
{
    jclass class = (*jni)->FindClass(jni, name);
    (*jni)->ExceptionClear(jni);
    return class;
}

static jmethodID method_of(JNIEnv *jni, jobject object, const char *name, const char *type)
{
    jmethodID method =
        object ? (*jni)->GetMethodID(jni, (*jni)->GetObjectClass(jni, object), name, type) : NULL;
    (*jni)->ExceptionClear(jni);
    return method;
}

static jobject call(JNIEnv *jni, jobject object, const char *name, const char *type,
                    jobject argument)
{
    jmethodID method = method_of(jni, object, name, type);
    jobject result = method ? (*jni)->CallObjectMethod(jni, object, method, argument) : NULL;
    (*jni)->ExceptionClear(jni);
    return result;
}

static jobject field_of(JNIEnv *jni, jobject object, const char *name, const char *type)
{
    jfieldID field =
        object ? (*jni)->GetFieldID(jni, (*jni)->GetObjectClass(jni, object), name, type) : NULL;
    (*jni)->ExceptionClear(jni);
    return field ? (*jni)->GetObjectField(jni, object, field) : NULL;
}

static bool waits_for_lock(JNIEnv *jni, jthread thread)
{
    JVM_LOCAL_FRAME(jni);
    jint state = 0;
    (*jvmti)->GetThreadState(jvmti, thread, &state);
    if (!(state & JVMTI_THREAD_STATE_PARKED))
        return state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER;
    jobject blocker = field_of(jni, thread, "parkBlocker", "Ljava/lang/Object;");
    jclass ownable = class_named(jni, "java/util/concurrent/locks/AbstractOwnableSynchronizer");
    return blocker && ownable && (*jni)->IsInstanceOf(jni, blocker, ownable);
}

static jobject thread_bean(JNIEnv *jni)
{
    jclass factory = class_named(jni, MANAGEMENT "ManagementFactory");
    jmethodID get = factory ? (*jni)->GetStaticMethodID(jni, factory, "getThreadMXBean",
                                                        "()L" MANAGEMENT "ThreadMXBean;")
                            : NULL;
    (*jni)->ExceptionClear(jni);
    jobject bean = get ? (*jni)->CallStaticObjectMethod(jni, factory, get) : NULL;
    (*jni)->ExceptionClear(jni);
    return bean;
}

/* The system's id of the thread whose id one of a ThreadInfo's methods gives; or 0. */
static int32_t system_id_of(JNIEnv *jni, const struct jvm_list *threads, jobject info,
                            const char *getter)
{
    jmethodID method = method_of(jni, info, getter, "()J");
    uint64_t id = method ? (uint64_t)(*jni)->CallLongMethod(jni, info, method) : 0;
    (*jni)->ExceptionClear(jni);
    for (jint i = 0; id && i < threads->count; i++)
        if (threads_id(jni, threads->items[i]) == id)
            return threads_system_id(jni, threads->items[i]);
    return 0;
}

static void report(JNIEnv *jni, const struct jvm_list *threads, jobjectArray infos, jsize index)
{
    JVM_LOCAL_FRAME(jni);
    jobject info = (*jni)->GetObjectArrayElement(jni, infos, index);
    jobject lock = call(jni, info, "getLockInfo", "()L" MANAGEMENT "LockInfo;", NULL);
    jstring name = call(jni, lock, "getClassName", "()Ljava/lang/String;", NULL);
    const char *text = name ? (*jni)->GetStringUTFChars(jni, name, NULL) : NULL;
    if (!text)
        return;
    /* A java.util.concurrent lock goes by the class that programs know, and not by its inner one.
     */
    char known[NAME_MAX + 1];
    bool is_inner = strncmp(text, LOCKS, strlen(LOCKS)) == 0;
    snprintf(known, sizeof known, "%.*s", (int)strcspn(text, is_inner ? "$" : ""), text);
    agent->report_deadlock(system_id_of(jni, threads, info, "getThreadId"),
                           system_id_of(jni, threads, info, "getLockOwnerId"), known);
    (*jni)->ReleaseStringUTFChars(jni, name, text);
}

void deadlocks_report(JNIEnv *jni)
{
    JVM_LOCAL_FRAME(jni);
    JVM_LIST threads = jvm_list_threads(jni);
    int waiting = 0;
    for (jint i = 0; i < threads.count; i++)
        waiting += waits_for_lock(jni, threads.items[i]);
    jobject bean = waiting >= 2 ? thread_bean(jni) : NULL;
    jlongArray ids = call(jni, bean, "findDeadlockedThreads", "()[J", NULL);
    jobjectArray infos =
        ids ? call(jni, bean, "getThreadInfo", "([J)[L" MANAGEMENT "ThreadInfo;", ids) : NULL;
    for (jsize i = 0; infos && i < (*jni)->GetArrayLength(jni, infos); i++)
        report(jni, &threads, infos, i);
}
